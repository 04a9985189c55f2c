"""Whether the function, as it is here and now, still gives the values on which a result rests."""

import math
from collections.abc import Sequence

import numpy as np

from edakit.base._numerics import moments
from edakit.base.types import Numbers
from edakit.problems import BlackBox, Problem

_FEWEST_REPEATS, _MOST_REPEATS = 2, 8  # noise with few values, such as a coin's, can pass one repeat by luck
_EVALUATIONS_PER_REPEAT = 8  # so that a short run pays little for them
_FEWEST_PAIRS = 8  # of calls, from which the size of the noise is judged
_STANDARD_ERRORS = 7  # beyond which a difference is not put down to noise


class Repeats:
    """Further evaluations of the best point. A proof needs them, since its value may be a lucky draw."""

    def __init__(self, score: float, nfev: int) -> None:
        self.score = score
        self.n_missing = min(max(_FEWEST_REPEATS, nfev // _EVALUATIONS_PER_REPEAT), _MOST_REPEATS)
        self._scores: list[float | None] = []

    def take(self, scores: list[float | None]) -> None:
        """Note some of them. None stands for a failure."""
        self._scores += scores
        self.n_missing -= len(scores)

    @property
    def confirm(self) -> bool:
        """Whether there are some, and all gave the score."""
        return bool(self._scores) and not self.contradict

    @property
    def contradict(self) -> bool:
        """Whether any gave another score."""
        return not all(agree(self.score, score) for score in self._scores)

    def estimate(self) -> tuple[float, float]:
        """Return their mean, and its standard error."""
        usable = [score for score in self._scores if score is not None and math.isfinite(score)]
        if not usable:
            return -math.inf, math.inf
        mean, variance = moments(np.array(usable, float))
        return mean, math.sqrt(variance / (len(usable) - 1)) if len(usable) > 1 else math.inf


def is_repeatable(box: BlackBox) -> bool:
    """Return whether the box is known to give the same values always, as a hidden additive problem does."""
    owner = getattr(box.f, "__self__", None)
    return isinstance(owner, Problem) and not isinstance(owner, BlackBox)


def agree(one: float | None, other: float | None) -> bool:
    """Return whether two scores are equal but for rounding, which can depend on the size of a batch."""
    if one is None or other is None or one == other:
        return one == other
    if float(one).is_integer() and float(other).is_integer():
        return False
    with np.errstate(over="ignore"):
        is_single_precision = float(np.float32(one)) == one and float(np.float32(other)) == other
    return math.isclose(one, other, rel_tol=1e-6 if is_single_precision else 1e-9)


def find_change(box: BlackBox, points: Numbers, scores: Sequence[float]) -> str | None:
    """Evaluate the points again. If their `scores` are off by more than noise explains, return an example."""
    now = box.call_in_batches(points)
    if all(new is None or agree(old, new) for old, new in zip(scores, now, strict=True)):
        return None
    old, new = np.array(scores, float), np.array(now, float)  # a failure becomes NaN
    places = np.resize(np.arange(len(points)), max(len(points), _FEWEST_PAIRS))
    first = now + box.call_in_batches(points[places[len(points) :]])
    second = box.call_in_batches(points[places])
    with np.errstate(invalid="ignore"):  # of two infeasible values
        changes, noises = new - old, np.array(first, float) - np.array(second, float)
    worst = int(np.nan_to_num(np.abs(changes), nan=0).argmax())
    if not all(map(agree, first, second)) and _could_be_noise(changes, noises):
        return None
    return f"f gave {box.signed(scores[worst])} for a point, and now gives {box.signed(now[worst] or 0)}"


def _could_be_noise(changes: Numbers, noises: Numbers) -> bool:
    """Compare the differences of new and old values with those of two new ones, in mean and in size."""
    if np.isinf(noises).any():  # even feasibility is a matter of chance
        return True
    changes, noises = changes[~np.isnan(changes)], noises[~np.isnan(noises)]
    if not len(changes) or not len(noises):
        return True
    noise, change = (math.sqrt(np.mean(differences**2)) for differences in (noises, changes))
    allowance = _STANDARD_ERRORS * noise / math.sqrt(len(changes))
    return change <= 2 * noise + allowance and abs(changes.mean()) <= allowance
