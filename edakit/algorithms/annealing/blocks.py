"""Annealing on ever larger blocks of variables: the operator of `Renormalization`."""

import operator
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from edakit.base import halt, memory
from edakit.base.threads import Workers
from edakit.base.types import Numbers, Words
from edakit.bits.rows import pack
from edakit.bits.simd import load_kernels
from edakit.problems.pairs import Pairs
from edakit.problems.terms import Terms
from edakit.search.climber import Unfinished

if TYPE_CHECKING:
    from edakit.algorithms.annealing import _blocks
else:
    _blocks = load_kernels("edakit.algorithms.annealing._blocks")

LANES, MAX_SCOPE = 32, 6  # as in _contraction.pxd
LATER_LEVELS = 2  # together they are about this many times as large as the first
_CALL_WORK, _DESCENT_WORK = 30_000, 15_000  # nanoseconds in Python
_CACHED_NODES = 100_000  # a sweep finds a neighbour in the cache if it is no further away than this
_MISS_COST = 3  # sweeps that are added to each one if it finds none
_OVERHEAD_SWEEPS = 50  # as many take as long as the quenches, rankings and contractions of a descent
_TERM_BYTES = [0.0, 0.0, 52.0, *(48.0 + 37 * size + (30 << size) for size in range(3, MAX_SCOPE + 1))]


def descent_bytes(terms: Terms) -> float:
    """Return the memory of one descent. The levels that all descents share take less."""
    return 170 * terms.n + sum(map(operator.mul, terms.size_counts, _TERM_BYTES))


def _slowdown(terms: Terms) -> float:
    """Return the factor by which cache misses slow a descent, from a sample of the terms."""
    if terms.n <= _CACHED_NODES:
        return 1
    sample = terms.scopes.take(np.arange(0, len(terms.scopes), len(terms.scopes) // 1000 + 1))
    spans = sample.reduce(np.maximum, sample.items, 0) - sample.reduce(np.minimum, sample.items, 0)
    return float(1 + _MISS_COST * (spans > _CACHED_NODES).sum() / max(np.count_nonzero(spans), 1))


class Plan(NamedTuple):
    """How a descent anneals. The first level cools from `hot` to `cold`, and the later ones from `warm`."""

    first_sweeps: int
    later_sweeps: int
    hot: float
    warm: float
    cold: float
    by_node: bool = False  # whether the first level's nodes have their own temperatures, and bounded steps
    selects: bool = False  # whether better individuals replace worse ones while the first level cools


class Descents:
    """Takes 32 individuals to one point, for `terms` of at most `MAX_SCOPE` bits and their `pairs`."""

    def __init__(self, terms: Terms, pairs: Pairs) -> None:
        self._terms = terms
        self._pairs = pairs
        self._n_bytes = descent_bytes(terms)
        memory.require(1.5 * self._n_bytes, "annealing", "choose a smaller problem")
        self._loss = _blocks.Loss(terms, pairs)
        self._slowdown = _slowdown(terms)

    def __reduce__(self) -> tuple[type["Descents"], tuple[Terms, Pairs]]:
        return Descents, (self._terms, self._pairs)

    def estimate_work(self, plan: Plan, count: int) -> int:
        """Return about the nanoseconds of `count` descents from random points."""
        n_sweeps = plan.first_sweeps + LATER_LEVELS * plan.later_sweeps + _OVERHEAD_SWEEPS
        return self._work([n_sweeps * self._loss.sweep_work] * count)

    def _work(self, in_kernel: Sequence[int]) -> int:
        return int(_CALL_WORK + _DESCENT_WORK * len(in_kernel) + self._slowdown * sum(in_kernel))

    def run(
        self, starts: Sequence[Numbers], plans: Sequence[Plan], rng: np.random.Generator, workers: Workers
    ) -> tuple[Words, int]:
        """Return the packed point that each of the `starts` leads to, and the work, in about nanoseconds.

        A start has a word of individuals for each variable. Its individual 0 is kept as it is, so the point
        is no worse. A halt raises `Unfinished`.
        """
        n_at_once = min(len(starts), workers.count)
        memory.require((n_at_once + 0.5) * self._n_bytes, f"annealing on {n_at_once} workers", "use fewer")
        seeds = rng.bit_generator.random_raw(len(starts)).tolist()
        points = np.empty((len(starts), self._terms.n), np.uint8)

        def descend(i: int) -> tuple[int, bool]:
            if i and halt.due():
                return 0, True
            descent = _blocks.Descent(self._loss, seeds[i])
            try:
                descent.run(starts[i], points[i], plans[i])
            except halt.Halted:
                return descent.work, True
            return descent.work, descent.halted

        works, halts = zip(*workers.map(descend, range(len(starts))), strict=True)
        if any(halts):
            raise Unfinished(pack(points[np.array(works) > 0]), Counter()) if any(works) else halt.Halted
        return pack(points), self._work(works)
