"""Genetic renormalisation."""

import math
from dataclasses import dataclass

import numpy as np

from edakit.algorithms.annealing.blocks import LANES, MAX_SCOPE, Descents
from edakit.base import checks
from edakit.base.types import Numbers
from edakit.bits import Population
from edakit.bits.rows import n_words
from edakit.evaluation.record import Generation, Record
from edakit.problems.formulation import Formulation
from edakit.search import Algorithm
from edakit.search.strategy import Strategy

_N_PARENTS = 6
_MAX_DESCENTS = 64  # in a generation
_MANY_TERMS = 50_000  # from which the first generations, too, have work for a second worker


@dataclass(frozen=True, kw_only=True)
class Renormalization(Algorithm):
    """Anneal ever larger blocks of variables (after Houdayer and Martin 1999), for terms of at most six bits.

    A descent anneals 32 individuals. Neighbours that the best of them flip only together then become one
    variable, and the smaller problem is annealed in turn, until one point is left. Generations take turns to
    descend from random points, and from the latest results together with the best point.

    Parameters
    ----------
    sweeps : int, default 16
        For each level of the first descent.
    growth : float, default 0.2
        After t random starts, there are ``(1 + growth * t) ** 2`` times as many.
    hot, warm, cold : float, default 0.45, 0.28 and 0.08
        Random points cool from `hot` to `cold`, and all others from `warm`. The unit is the typical gain of
        a flip that the interactions cause.

    Examples
    --------
    >>> import edakit as ek
    >>> round(ek.solve(ek.problems.hoens_ising(15, 4), ek.Renormalization(), rng=1).fun, 6)
    -164.473406
    """

    sweeps: int = 16
    growth: float = 0.2
    hot: float = 0.45
    warm: float = 0.28
    cold: float = 0.08

    def __post_init__(self) -> None:
        checks.integer("sweeps", self.sweeps, 1, 10**7)
        checks.real("growth", self.growth, 0, 10)
        warm = checks.real("warm", self.warm, 1e-9, checks.real("hot", self.hot, 1e-9, 1e9))
        checks.real("cold", self.cold, 1e-9, warm)

    def strategy(self, formulation: Formulation, rng: np.random.Generator) -> Strategy:
        formulation.require_terms("Renormalization", MAX_SCOPE, "PopulationAnnealing")
        return _Turns(self, formulation)


class _Turns(Strategy):
    _saved = "_latest", "_best", "_n_starts", "_recombines", "_best_score"

    def __init__(self, options: Renormalization, formulation: Formulation) -> None:
        self._options, self._n, self._descents = options, formulation.n, Descents(formulation.terms)
        self._is_large = len(formulation.terms.scopes) >= _MANY_TERMS
        self._latest = self._best = np.zeros((0, n_words(formulation.n)), np.uint64)
        self._n_starts, self._best_score = 0, -math.inf
        self.work = 100 * formulation.size
        self._recombines = False

    def propose(self, rng: np.random.Generator) -> Population:
        options, t = self._options, self._n_starts
        # The run can end only between generations, so each is a small part of all so far.
        count = min(2 + 2 * (t // 24), _MAX_DESCENTS) if t >= 4 or self._is_large else 1
        rows, self.work = self._descents.run(
            [self._parents(rng) if self._recombines else self._strangers(rng) for _ in range(count)],
            int(options.sweeps * (1 + options.growth * t) ** 2),
            (options.warm if self._recombines else options.hot, options.warm, options.cold),
            rng,
            self.workers,
        )
        return Population.from_rows(rows, self._n)

    def _strangers(self, rng: np.random.Generator) -> Numbers:
        return rng.bit_generator.random_raw(self._n // 2 + 1).view(np.uint32)

    def _parents(self, rng: np.random.Generator) -> Numbers:
        rows = np.concatenate([self._best, rng.permutation(self._latest)[: _N_PARENTS - 1]])
        rows = rows[np.arange(LANES) % len(rows)]
        rows[-2:] = ~self._best  # deceptive terms lead away from their optimum, so look opposite too
        return Population.from_rows(rows, self._n).words.view(np.uint32)[:, 0]

    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        self.generation, rows = climbed, climbed.points.rows()
        record.counters["descents"] += len(rows)
        if climbed.scores.max() >= self._best_score:
            self._best, self._best_score = rows[climbed.scores.argmax(), None], climbed.scores.max().item()
        if not self._recombines:
            self._latest = np.concatenate([rows, self._latest])[: _N_PARENTS + len(rows)]
            self._n_starts += len(rows)
        self._recombines = not self._recombines and self._n_starts > 1
