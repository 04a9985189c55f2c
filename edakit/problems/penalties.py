"""An overwhelming penalty, such as 1e30, lowered to one that does the same.

Searches count in few digits and take their temperatures from the terms, so it would blind them to the rest.
"""

from dataclasses import replace

import numpy as np

from edakit.base import memory
from edakit.problems import _couplings
from edakit.problems.terms import Terms, magnitude

_N_EXPONENTS = 2048  # of a double
_WIDE_GAP = 12  # binary digits between the sizes of the large scores and of all the others
_MARGIN = 4  # the lowered penalty over the sum of all the rest


def tamed(terms: Terms) -> Terms:
    """Return terms that rank all points alike, and give the same score to those that pay no such penalty."""
    threshold = _threshold(terms)
    if threshold is None or not memory.fits(48 * len(terms.scores)):
        return terms
    losses = terms.highest.repeat(np.diff(terms.score_starts)) - terms.scores
    if losses.max() < threshold:
        return terms
    # Each loss is a multiple of the penalty and a rest. If the rests add up to less, the multiples decide.
    penalty = losses[losses >= threshold].min().item()
    multiples = losses // penalty + (losses % penalty > penalty / 2)
    rests = losses - multiples * penalty
    enough = _MARGIN * magnitude(rests)
    if not 0 < enough < penalty:
        return terms
    return replace(terms, scores=0 - (rests + multiples * enough), constant=terms.total(terms.highest))


def _threshold(terms: Terms) -> float | None:
    """Return a number in the highest wide gap between the sizes of the scores, if there is one."""
    is_present = np.zeros(_N_EXPONENTS, np.uint8)
    _couplings.mark_exponents(terms.scores, is_present)
    exponents = np.flatnonzero(is_present[1:]) + 1  # 0 is that of zero
    below_gaps = np.flatnonzero(exponents[1:] - exponents[:-1] > _WIDE_GAP)
    if not len(below_gaps):
        return None
    return 2.0 ** int(exponents[below_gaps[-1]] - 1023 + _WIDE_GAP // 2)
