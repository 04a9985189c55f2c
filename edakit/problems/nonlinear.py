"""Constraints of a black box that are functions themselves, and the scores of points that break them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from edakit.base import checks, storage
from edakit.base.types import Floats, Numbers
from edakit.problems.linear_rows import TOLERANCE

#: Points that break such a constraint score below this. Their squares still fit a double.
RANK_FLOOR = -(2.0**400)
_VIOLATION_BITS, _VALUE_BITS = 28, 30  # the first bits of each as a float32, which makes six digits


@dataclass(frozen=True, eq=False)
class Nonlinear:
    """``lows <= function(x) <= highs``, where the function gives one number or several."""

    name: str
    function: Callable[[Any], Any]
    lows: Floats
    highs: Floats

    @classmethod
    def of(cls, name: str, constraint: Any) -> Self:
        """Check SciPy's ``NonlinearConstraint``."""
        if not callable(constraint.fun):
            raise TypeError(f"fun of {name} must be a function")
        lows, highs = (
            checks.numeric(f"{side} of {name}", getattr(constraint, side), finite=False).astype(float).ravel()
            for side in ("lb", "ub")
        )
        if len({len(lows), len(highs)} - {1}) > 1 or not (lows <= highs).all():
            raise ValueError(f"lb of {name} must have as many numbers as ub, and none above it")
        return cls(name, constraint.fun, lows - TOLERANCE * _size(lows), highs + TOLERANCE * _size(highs))

    def excess(self, point: Numbers) -> float:
        """Return by how much the function passes its bounds at a point, in all. NaN is infinitely far."""
        result = np.asarray(self.function(point))
        if result.dtype.kind not in "biuf" or {len(self.lows), len(self.highs)} - {1, result.size}:
            raise ValueError(f"fun of {self.name} must give a number for each bound, not {result!r}")
        values = result.astype(float).ravel()
        if np.isnan(values).any():
            return np.inf
        nearest = values.clip(self.lows, self.highs)
        is_outside = values != nearest
        return float(np.abs(values[is_outside] - nearest[is_outside]).sum())

    def identity(self) -> list[Any]:
        """Return what tells this constraint from others."""
        return [storage.name_of(self.function), self.lows, self.highs]


def _size(bounds: Floats) -> Floats:
    return np.abs(np.nan_to_num(bounds, posinf=0, neginf=0))


def ranks(violations: Floats, scores: Floats) -> Floats:
    """Return scores below the `RANK_FLOOR` that order points by their `violations`, then by their `scores`.

    Doubles of one sign are ordered as their bits are, so both numbers are written into those.
    """
    with np.errstate(over="ignore"):
        violation_bits = violations.astype(np.float32).view(np.int32).astype(np.int64)
        loss_bits = (-scores).astype(np.float32).view(np.int32).astype(np.int64)
    rising_loss = np.where(loss_bits < 0, ~loss_bits, loss_bits + 2**31)
    order = violation_bits >> (31 - _VIOLATION_BITS) << _VALUE_BITS | rising_loss >> (32 - _VALUE_BITS)
    ranked: Floats = -(np.float64(-2 * RANK_FLOOR).view(np.int64) + order).view(np.float64)
    return ranked
