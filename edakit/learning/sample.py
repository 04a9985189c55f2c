"""The data that structure is learned from."""

from numpy.typing import ArrayLike

from edakit.base import checks
from edakit.bits import Population


def as_sample(points: ArrayLike) -> Population:
    """Pack the argument `points`. As in all samples here, the spare bits are 0."""
    given = checks.array("points", points)
    if given.ndim != 2 or not given.size:
        raise ValueError(f"points must have the shape (m, n), a point in each row, not {given.shape}")
    return Population.from_bits(checks.bits("points", given, given.shape[1]))
