"""The data that structure is learned from."""

from numpy.typing import ArrayLike

from edakit.base import checks
from edakit.base.categories import StateNames, read_data
from edakit.base.labels import Labels
from edakit.bits import Population


def as_sample(points: ArrayLike) -> tuple[Population, Labels | None, StateNames | None]:
    """Return the argument `points` packed, and any names of its columns and states. The spare bits are 0."""
    values, labels, state_names, declared = read_data("points", points)
    given = checks.array("points", values)
    if given.ndim != 2 or not given.size:
        raise ValueError(f"points must have the shape (m, n), a point in each row, not {given.shape}")
    if labels is not None and (wrong := ((given != 0) & (given != 1)).any(axis=0)).any():
        checks.bits(f"column {labels[wrong.argmax()]!r} of points", given[:, wrong.argmax()], len(given))
    if declared is not None and declared.max() > 2:
        place = int(declared.argmax())
        raise ValueError(
            f"column {labels[place] if labels else place!r} of points must be a bit, but its categories need "
            f"{declared[place]} states; drop the others with cat.remove_unused_categories()"
        )
    return Population.from_bits(checks.bits("points", given, given.shape[1])), labels, state_names
