"""The flat form in which kernels see every additive problem."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from edakit.base import checks, memory
from edakit.base.ragged import Ragged, offsets
from edakit.base.types import Bits, Floats, Integers, Numbers
from edakit.bits import Population
from edakit.bits.simd import load_kernels

if TYPE_CHECKING:
    from edakit.problems import _evaluate
else:
    _evaluate = load_kernels("edakit.problems._evaluate")


class Kind(IntEnum):
    """How the bits of a term's scope pick its score. ``_terms.pxd`` has the same numbers."""

    TABLE = 0  # one score for each configuration, the last variable changing fastest
    PARITY = 1  # two scores: for an even and for an odd number of ones
    MATCH = 2  # two scores: for bits that differ from the term's pattern, and for those that equal it


@dataclass(frozen=True, eq=False)
class Terms:
    """A sum to be maximised: `constant` plus one score from each term. All scores are finite.

    Term ``t`` depends on row ``t`` of `scopes`, and its scores begin at ``score_starts[t]``.
    For `Kind.MATCH`, `pattern` has a bit for each item of `scopes`.
    """

    kind: Kind
    n: int
    scopes: Ragged
    score_starts: Integers
    scores: Numbers
    constant: float
    pattern: Bits

    @cached_property
    def lowest(self) -> Numbers:
        """The lowest score of each term."""
        return np.minimum.reduceat(self.scores, self.score_starts[:-1])

    @cached_property
    def highest(self) -> Numbers:
        """The highest score of each term."""
        return np.maximum.reduceat(self.scores, self.score_starts[:-1])

    @cached_property
    def size_counts(self) -> list[int]:
        """How many terms have no variable, one, two, and so on up to the largest."""
        counts: list[int] = np.bincount(self.scopes.lengths, minlength=1).tolist()
        return counts

    @cached_property
    def effective_degree(self) -> float:
        """How many pairs a variable is in, if weak ones count for less (their participation ratio)."""
        strengths = self.strengths()[self.scopes.lengths == 2]
        if not strengths.any():
            return 0.0
        strengths /= strengths.max()
        return float(2 * strengths.sum() ** 2 / np.square(strengths).sum() / self.n)

    @cached_property
    def pair_bias(self) -> float:
        """The size of the pairs' mean coupling over their mean size: 0 in a glass, and 1 for penalties."""
        if self.kind == Kind.TABLE:  # taken for penalties, unexamined
            return 1.0
        couplings = (self.scores[1::2] - self.scores[::2])[self.scopes.lengths == 2]
        return float(abs(couplings.sum()) / (abs(couplings).sum() or 1))

    def total(self, scores: Numbers) -> float:
        """Add one score for each term, in the kernel's order: rounding then keeps a bound a bound."""
        total: float = np.cumsum(np.concatenate([[self.constant], scores]))[-1].item()
        return total

    def check_range(self, name: str) -> None:
        """Refuse scores whose sums, or the difference of two sums, could overflow."""
        spread = magnitude(np.minimum(self.lowest, 0)) + magnitude(np.maximum(self.highest, 0))
        check_total(name, spread + abs(self.constant))

    def evaluate(self, population: Population) -> Numbers:
        """Return the sum for each individual. It does not depend on who else is in the population."""
        totals = np.full(64 * population.words.shape[1], self.constant, self.scores.dtype)
        _evaluate.add_terms(
            self.kind,
            self.scopes.starts,
            self.scopes.items,
            self.pattern,
            self.score_starts,
            self.scores,
            population.words,
            population.size,
            totals,
        )
        return totals[: population.size]

    def as_tables(self) -> "Terms":
        """Return the same sum with a table for each term."""
        if self.kind == Kind.TABLE:
            return self
        scopes = self.scopes
        n_bytes = 32 * np.exp2(np.minimum(scopes.lengths, 500.0)).sum()
        memory.require(n_bytes, "writing each term as a table", "split the long clauses")
        sizes = 1 << scopes.lengths
        starts, pairs = offsets(sizes), self.scores.reshape(-1, 2)
        if self.kind == Kind.PARITY:
            cells = np.arange(starts[-1]) - np.repeat(starts[:-1], sizes)
            scores = self.scores[np.repeat(self.score_starts[:-1], sizes) + (np.bitwise_count(cells) & 1)]
        else:
            scores = np.repeat(pairs[:, 0], sizes)
            matches = scopes.reduce(np.add, self.pattern * scopes.strides(np.full(self.n, 2)), 0)
            scores[starts[:-1] + matches] = pairs[:, 1]
        return Terms(Kind.TABLE, self.n, scopes, starts, scores, self.constant, self.pattern[:0])

    def strengths(self) -> Floats:
        """Return how strongly each term ties its variables together: its range without linear effects."""
        strengths: Floats = (self.highest - self.lowest).astype(np.float64)
        if self.kind == Kind.TABLE:
            lengths = self.scopes.lengths
            for size in np.unique(lengths).tolist():
                terms = np.flatnonzero(lengths == size)
                tables = self.scores[self.score_starts[terms] + np.arange(2**size)[:, None]].astype(float)
                for axis in range(size):
                    halves = tables.reshape(2**axis, 2, -1, len(terms))
                    halves -= halves.mean(axis=(0, 2), keepdims=True)
                strengths[terms] = np.ptp(tables, axis=0)
        return strengths


def magnitude(values: Numbers) -> float:
    """Return the sum of absolute values, exactly for integers."""
    sizes = np.abs(values)
    if sizes.dtype == np.int64:
        return (int((sizes >> 32).sum()) << 32) + int((sizes & 0xFFFFFFFF).sum())
    with np.errstate(over="ignore"):
        return float(sizes.sum())


def check_total(name: str, total: float) -> None:
    """Refuse an integer total beyond int64, and a float whose square would be infinite."""
    if isinstance(total, int) and total > checks.INT64_MAX:
        raise OverflowError(f"the total of the {name} could overflow int64; scale them down, or use floats")
    if not total <= 1e150:
        raise OverflowError(f"the total of the {name} is above 1e150; scale them down")
