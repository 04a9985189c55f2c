"""What all problems have in common."""

import math
import sys
from abc import ABC, abstractmethod
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from edakit.base import checks
from edakit.base.types import Numbers, Sense

Value = TypeVar("Value", float, Numbers)


class Problem(ABC):
    """A function of `n` variables, to be maximised or minimised.

    Users see *values*, in the problem's own units. Algorithms see *scores*, which are always
    maximised, and in which every infeasible point lies below every feasible one.

    Attributes
    ----------
    n : int
        The number of variables. They count from 0.
    sense : {"max", "min"}
    bound : int, float or None
        A value that provably cannot be beaten.
    symmetric : bool
        Whether flipping all bits is known to leave the value as it is.
    floor : int or float
        The scores of feasible points are at least this, and all others are lower.
    """

    bound: float | None = None
    symmetric = False
    floor: float = -sys.float_info.max

    def __init__(self, n: int, sense: Sense) -> None:
        checks.choice("sense", sense, ("max", "min"))
        self.n = checks.size("n", n)
        self.sense = sense

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n={self.n}, sense={self.sense!r})"

    def evaluate(self, x: ArrayLike) -> Any:
        """Return the value of one point or of many.

        Parameters
        ----------
        x : array_like of shape (n,) or (m, n)
            Zeros and ones, of any dtype.

        Returns
        -------
        int or float, or ndarray of shape (m,)
        """
        values = self.to_value(self.score(x))
        return values if np.ndim(x) == 2 else values.item()

    def feasible(self, x: ArrayLike) -> Any:
        """Return whether one point, or each of many, keeps all constraints."""
        feasible = self.score(x) >= self.floor
        return feasible if np.ndim(x) == 2 else feasible.item()

    @abstractmethod
    def score(self, x: ArrayLike) -> Numbers:
        """Check the points `x`, and return their scores as an array, even for a single point."""

    @abstractmethod
    def identity(self) -> list[Any]:
        """Return what tells this problem from others, for `storage.digest`. Stored files rest on it."""

    def signed(self, value: Value) -> Value:
        """Turn feasible values into scores, or scores into values."""
        return value if self.sense == "max" else 0 - value  # not -value, which would give -0.0

    def to_value(self, scores: Numbers) -> Numbers:
        """Turn scores into values."""
        return self.signed(scores)

    def lowest_score_reaching(self, target: float) -> float:
        """Return the score at which `target` counts as reached: floats allow 1e-9 of it for rounding."""
        score = self.signed(target)
        if self._is_integer():
            score = math.ceil(score)
        elif isinstance(score, float) or abs(score) < 1e9:  # a larger integer would lose whole units
            score -= 1e-9 * abs(score)
        return max(score, self.floor)

    def _is_integer(self) -> bool:
        return False


def require_problem(problem: Any) -> None:
    """Refuse an argument `problem` that is none, such as a bare function or a file name."""
    checks.instance("problem", problem, Problem, "a problem, such as BlackBox(f, n, sense=...) or read(path)")
