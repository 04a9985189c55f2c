"""A function of bits as a polynomial of spins, on which Markov chains run side by side."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from edakit.base import halt, memory
from edakit.base.ragged import Ragged, group
from edakit.base.threads import Workers
from edakit.base.types import Floats, Indices
from edakit.bits import Population
from edakit.bits.simd import load_kernels
from edakit.problems import AdditiveFunction
from edakit.problems.terms import Kind, Terms

if TYPE_CHECKING:
    from edakit.inference import _sweeps
else:
    _sweeps = load_kernels("edakit.inference._sweeps")

LANES = 32  # as in _sweeps.pyx
_POOL = 4096
_REUSE = 32
_LEAST_SPREAD = 1e-30  # of the interactions beside the largest weight, which must fit float32 in their unit


def softened(problem: AdditiveFunction, beta: float, margin: float) -> Terms:
    """Return beta times the gaps to each term's best, with constraints that chains can cross while hot.

    Breaking one costs the `margin`, and twice the most that a flip can gain otherwise; or else 1.
    """
    terms, forbidden = problem.terms, problem.violations.scores > 0
    gaps = float(beta) * np.where(
        forbidden, 0, terms.scores - terms.highest.repeat(np.diff(terms.score_starts))
    )
    ranges = -np.minimum.reduceat(gaps, terms.score_starts[:-1])
    steepest = np.bincount(terms.scopes.items, ranges.repeat(terms.scopes.lengths), 1).max()
    return replace(terms, scores=np.where(forbidden, -(margin + 2 * steepest or 1), gaps), constant=0.0)


class Polynomial:
    """The `terms` as weighted products of ``s + shift``, where ``s = x - 0.5``.

    A clause is one product. A table is one for each subset of its variables, without shifts. `exact` chains
    are independent, and follow Gibbs's rule. The others are faster: they follow Metropolis's rule in single
    precision, and use their random numbers several times.

    Attributes
    ----------
    unit : float
        The root mean square of what the interactions add to a flip's gain at a random point.
    effort : int
        The multiplications in a sweep of one point.
    """

    def __init__(self, terms: Terms, *, exact: bool) -> None:
        n, self._exact = terms.n, exact
        memory.require(
            200 * n + 120 * len(terms.scopes.items), "preparing the sweeps", "choose a smaller problem"
        )
        sets, shifts, weights = _expand(terms) if terms.kind == Kind.TABLE else _as_products(terms)
        lengths, largest = sets.lengths, float(abs(weights[sets.lengths > 0]).max(initial=0)) or 1.0
        weights = np.where(lengths > 0, weights, 0) / largest  # so that no square overflows
        squares = np.ldexp(weights**2, (1 - lengths) * (1 if terms.kind == Kind.MATCH else 2))
        if terms.kind == Kind.MATCH:  # less the square of the mean
            squares *= 1 - np.ldexp(1.0, 1 - lengths)
        spread = math.sqrt(((squares * lengths)[lengths > 1]).sum() / n) or 1.0
        spread = max(spread, _LEAST_SPREAD)
        self.unit, weights = largest * spread, weights / spread
        singles, pairs = np.flatnonzero(lengths == 1), np.flatnonzero(lengths == 2)
        biases = np.zeros(n) + np.bincount(sets.items[sets.starts[singles]], weights[singles], n)
        halt.check()
        ends = np.concatenate([sets.starts[pairs], sets.starts[pairs] + 1])
        others, couplings = np.roll(ends, len(pairs)), np.tile(weights[pairs], 2)
        biases += np.bincount(sets.items[ends], couplings * shifts[others], n)
        halt.check()
        places = group(sets.items[ends], n)
        self.neighbours = Ragged(places.starts, sets.items[others[places.items]])
        halt.check()
        is_long = lengths > 2
        self.products = sets.take(np.flatnonzero(is_long))
        self.products_of = self.products.inverse(n)
        self.effort = 4 * n + len(ends) + int((self.products.lengths**2).sum())
        numbers = biases, couplings[places.items], weights[is_long], shifts[is_long.repeat(lengths)]
        self._numbers = [part.astype(np.float64 if exact else np.float32) for part in numbers]

    def sweep(
        self, points: Population, betas: Floats, order: Indices, rng: np.random.Generator, workers: Workers
    ) -> None:
        """Update the points in place: the variables in `order`, once for each beta."""
        groups = points.words.view(np.uint32).T[: -(-points.size // LANES)]
        seeds = rng.bit_generator.random_raw(len(groups)).tolist()
        biases, couplings, weights, shifts = self._numbers
        betas, exact, reuse = betas * self.unit, self._exact, 1 if self._exact else _REUSE

        def sweep_group(i: int) -> None:
            room = memory.aligned_empty((_POOL + LANES * points.n) * biases.itemsize // 8).view(biases.dtype)
            _sweeps.sweep(
                self,
                biases,
                couplings,
                weights,
                shifts,
                room,
                order,
                betas,
                groups[i],
                exact,
                reuse,
                seeds[i],
            )

        workers.map(sweep_group, range(len(groups)))


def _as_products(terms: Terms) -> tuple[Ragged, Floats, Floats]:
    scopes, changes = terms.scopes, np.diff(terms.scores.reshape(-1, 2).astype(float)).ravel()
    if terms.kind == Kind.PARITY:  # it is odd where the product of -2 s is -1
        return (
            scopes,
            np.zeros(len(scopes.items)),
            -changes / 2 * np.ldexp(1 - 2.0 * (scopes.lengths & 1), scopes.lengths),
        )
    n_zeros = scopes.reduce(
        np.add, 1 - terms.pattern.astype(np.int64), 0
    )  # x is s + 0.5, and 1 - x is -(s - 0.5)
    return scopes, np.where(terms.pattern, 0.5, -0.5), changes * (1 - 2 * (n_zeros & 1))


def _expand(terms: Terms) -> tuple[Ragged, Floats, Floats]:
    """Take the Walsh transform of each table, and add up the products of the same variables."""
    scopes, lengths = terms.scopes, terms.scopes.lengths
    memory.require(
        40 * (np.diff(terms.score_starts) * (lengths + 2)).sum(), "expanding the tables", "use smaller ones"
    )
    sets, weights = Ragged.singles(0), [np.zeros(0)]
    for size in np.unique(lengths).tolist():
        halt.check()
        own = np.flatnonzero(lengths == size)
        tables = terms.scores[terms.score_starts[own, None] + np.arange(2**size)].astype(float)
        for axis in range(size):
            low, high = tables.reshape(len(own), 2**axis, 2, -1).transpose(2, 0, 1, 3)
            low[:], high[:] = (low + high) / 2, high - low
        which, subsets = np.nonzero(tables)
        is_in = subsets[:, None] >> np.arange(size)[::-1] & 1 == 1
        variables = scopes.take(own).items.reshape(len(own), size)[which]
        sets = sets.followed_by(Ragged.from_lengths(is_in.sum(axis=1), variables[is_in]))
        weights.append(tables[which, subsets])
    kinds, firsts = sets.ascending().kinds()
    sets = sets.take(firsts)
    return sets, np.zeros(len(sets.items)), np.bincount(kinds, np.concatenate(weights)).astype(float)
