"""The terms of a black box, from its values.

Around a base point, any function is a sum with a coefficient for each set of variables, which counts if
all of them are flipped (its Möbius transform). An additive function has few that are not zero. Given those
of its subsets, one value gives a set's coefficient. The work is in finding the sets: a point at which the
sum so far is wrong has flipped a missing one, and bisection finds it.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, combinations, filterfalse, repeat
from typing import TypeAlias

import numpy as np

from edakit.base import halt, memory
from edakit.base.ragged import Ragged, group
from edakit.base.types import Floats, Numbers, Sense, Words
from edakit.bits import Population, Space
from edakit.bits.rows import flip, unpack
from edakit.learning import _linkage
from edakit.problems import AdditiveFunction
from edakit.problems.terms import Kind, Terms

Variables: TypeAlias = tuple[int, ...]  # in ascending order
_ROUNDING = 2.0**-45  # of the largest score, for each number in a sum
_BYTES_PER_SET = 500
_MAX_WAITING = 2**18
_FIRST_GUESSES, _GUESSES_PER_HIT = 32, 10  # a bisection takes more evaluations than the latter


class Expansion:
    """The coefficients that are known around the point `base`, and the sets that are `waiting` for theirs.

    Two variables are linked if they share a term. Every clique of up to `max_order` is measured. So
    are pairs with a common neighbour, for as long as that finds links more cheaply than bisection does.
    """

    def __init__(self, base: Words, score: float, n: int, max_order: int) -> None:
        self.base, self.n, self.max_order = base, n, max_order
        self.waiting: list[Variables] = []  # each comes after its subsets
        self.order = 1  # of the largest term
        self.too_large = False  # whether it has stopped, at a clique above `max_order` or at too many
        self._coefficients: dict[Variables, float] = {(): float(score)}  # 0 while a set waits
        self._links: dict[int, set[int]] = defaultdict(set)
        self._scopes, self._weights = Ragged.singles(0), np.zeros(0)  # of the coefficients that are not 0
        self._lowest = self._highest = float(score)
        self._guesses: set[Variables] = set()
        self._n_guesses_left = _FIRST_GUESSES

    @property
    def n_links(self) -> int:
        """The number of pairs that share a term."""
        return sum(map(len, self._links.values())) // 2

    @property
    def is_blurred(self) -> bool:
        """Whether rounding could hide terms that matter, as it does beside a huge constant."""
        return 64 * self._tolerance >= self._highest - self._lowest

    @property
    def _rounding(self) -> float:
        return _ROUNDING * max(self._highest, -self._lowest)

    @property
    def _tolerance(self) -> float:
        return self._rounding * (64 + len(self._coefficients))

    def want(self, variables: Variables) -> None:
        """Let a set and its subsets wait, unless they are known."""
        new = list(filterfalse(self._coefficients.__contains__, (*_parts(variables), variables)))
        self._coefficients.update(dict.fromkeys(new, 0.0))
        self.waiting += new

    def probes(self, count: int) -> Words:
        """Return the points that flip the first `count` waiting sets."""
        sets = _ragged(self.waiting[:count])
        rows = np.repeat(self.base[None], len(sets), axis=0)
        flip(rows, sets.row_of_items(), sets.items)
        return rows

    def measure(self, scores: list[float]) -> None:
        """Take the scores of `probes`."""
        sets, self.waiting = self.waiting[: len(scores)], self.waiting[len(scores) :]
        self._lowest, self._highest = min(self._lowest, *scores), max(self._highest, *scores)
        known, terms, rounding = self._coefficients, [], self._rounding
        for variables, score in zip(sets, scores, strict=True):
            coefficient = score - math.fsum(map(known.__getitem__, _parts(variables)))
            if abs(coefficient) > rounding * (16 + 2 ** len(variables)):
                known[variables] = coefficient
                terms.append(variables)
        self._scopes = self._scopes.followed_by(_ragged(terms))
        self._weights = np.concatenate([self._weights, [known[term] for term in terms]])
        self.too_large |= not memory.fits(_BYTES_PER_SET * len(known))
        self.order = max([self.order, *map(len, terms)])
        self._n_guesses_left += _GUESSES_PER_HIT * len(self._guesses.intersection(terms))
        new_links: list[tuple[int, int]] = []
        for term in terms:
            for first, second in combinations(term, 2):
                if second not in self._links[first] and not self.too_large:
                    self._want_cliques((first, second), self._links[first] & self._links[second])
                    self._links[first].add(second)
                    self._links[second].add(first)
                    new_links += (first, second), (second, first)
        for variable, neighbour in new_links:
            self._guess(variable, sorted(self._links[neighbour] - self._links[variable] - {variable}))
            if not self._n_guesses_left:
                break

    def _guess(self, variable: int, others: list[int]) -> None:
        for other in others:
            pair = min(variable, other), max(variable, other)
            if self._n_guesses_left and pair not in self._coefficients:
                self._n_guesses_left -= 1
                self._guesses.add(pair)
                self.want(pair)

    def _want_cliques(self, clique: Variables, candidates: set[int]) -> None:
        if len(clique) > self.max_order or len(self.waiting) > _MAX_WAITING:
            self.too_large = True
            return
        if not candidates and (variables := tuple(sorted(clique))) not in self._coefficients:
            self.want(variables)
        for variable in sorted(candidates):
            candidates.remove(variable)
            if not self.too_large:
                self._want_cliques((*clique, variable), candidates & self._links[variable])

    def links(self) -> Ragged:
        """Return the variables that are linked to each."""
        counts = [len(own) for own in self._links.values()]
        owners = np.repeat(np.array(list(self._links), np.int32), counts)
        return group(owners, self.n, np.fromiter(chain.from_iterable(self._links.values()), np.int32))

    def predictor(self) -> "Predictor":
        """Return the sum so far."""
        scopes, scores = self._scopes, np.zeros(2 * len(self._weights))
        scores[1::2] = self._weights
        flipped = 1 - unpack(self.base, self.n, np.uint8)[scopes.items]
        starts = np.arange(0, len(scores) + 1, 2)
        terms = Terms(Kind.MATCH, Space(self.n), scopes, starts, scores, self._coefficients[()], flipped)
        return Predictor(terms, self._tolerance)

    def function(self, sense: Sense) -> AdditiveFunction:
        """Return the sum so far, with a table for each term that lies in no other, and one for each bit."""
        left = {variables: weight for variables, weight in self._coefficients.items() if weight}
        offset, base = left.pop((), 0.0), unpack(self.base, self.n)
        by_size: dict[int, list[tuple[Variables, list[float]]]] = defaultdict(list)
        for variables in sorted(left, key=len, reverse=True):
            if variables in left:
                halt.check()
                by_size[len(variables)].append((variables, [left.pop(s, 0.0) for s in _subsets(variables)]))
        sign, slopes = 1 if sense == "max" else -1, np.zeros(self.n)
        scopes: list[Variables] = []
        tables: list[Floats] = []
        for size, terms in by_size.items():
            own, coefficients = zip(*terms, strict=True)
            variables_of, cells = np.array(own), np.array(coefficients)
            for axis in range(size):
                halves = cells.reshape(len(own), 2**axis, 2, -1)
                halves[:, :, 1] += halves[:, :, 0]
                is_one = base[variables_of[:, axis]] == 1
                halves[is_one] = halves[is_one, :, ::-1]
            # Without their linear parts, the tables do not depend on the base, and show their true strength.
            for axis in range(size):
                halves = cells.reshape(len(own), 2**axis, 2, -1)
                slope = np.cumsum((halves[:, :, 1] - halves[:, :, 0]).reshape(len(own), -1), axis=1)[:, -1]
                slope /= 2 ** (size - 1)
                halves[:, :, 1] -= slope[:, None, None]
                np.add.at(slopes, variables_of[:, axis], slope)
            if size > 1:
                scopes += own
                tables += list(sign * cells.reshape(-1, *(2,) * size))
            else:
                offset += math.fsum(cells[:, 0])
        sloped = np.flatnonzero(slopes).tolist() or ([] if scopes else [0])
        scopes += [(variable,) for variable in sloped]
        tables += list(sign * slopes[sloped, None] * np.arange(2))
        return AdditiveFunction(scopes, tables, sense=sense, n=self.n, offset=sign * offset)


class Predictor:
    """A sum of `terms`, which may be off by a `tolerance` through rounding."""

    def __init__(self, terms: Terms, tolerance: float) -> None:
        self._terms, self._tolerance = terms, tolerance

    def is_wrong(self, rows: Words, scores: list[float]) -> Numbers:
        """Return for each packed point whether the sum misses its score."""
        predicted = self._terms.evaluate(Population.from_rows(rows, self._terms.n))
        wrong: Numbers = np.abs(predicted - scores) > self._tolerance
        return wrong


class Bisections:
    """Shrinks the flips of each point at which the `predictor` is wrong to a few that still make it so."""

    def __init__(
        self, expansion: Expansion, predictor: Predictor, wrong: Words, rng: np.random.Generator
    ) -> None:
        self._predictor, self._links = predictor, expansion.links()
        self._base, self._max_order = expansion.base, expansion.max_order
        self._orders = np.zeros((len(wrong), expansion.n), np.int32)
        self._lengths = np.zeros((len(wrong), 4), np.int64)  # see the kernel
        for index, flips in enumerate(unpack(wrong ^ self._base, expansion.n, bool)):
            variables = rng.permutation(np.flatnonzero(flips))
            self._orders[index, : len(variables)] = variables
            self._lengths[index, 1:] = min(1, len(variables) - 1), len(variables), len(variables)
        self._busy = np.arange(len(wrong))
        self._step(np.ones(len(wrong), bool))

    def _step(self, wrong: Numbers) -> None:
        probes = np.empty((len(wrong), len(self._base)), np.uint64)
        n_busy = _linkage.bisect(
            self._orders,
            self._lengths,
            self._busy,
            wrong.view(np.uint8),
            self._links.starts,
            self._links.items,
            self._max_order,
            self._base,
            probes,
        )
        self._probes = probes[:n_busy]

    def wanted(self) -> Words | None:
        """Return the packed points whose scores are needed next, or None at the end."""
        return self._probes if len(self._probes) else None

    def take(self, rows: Words, scores: list[float]) -> None:
        """Go on with the points wanted and their scores."""
        self._step(self._predictor.is_wrong(rows, scores))

    def found(self) -> list[Variables | None]:
        """Return the set that each has come to, or None if it would be above the largest order."""
        return [
            tuple(sorted(order[:n_kept].tolist())) if n_kept == n_wrong else None
            for order, (n_kept, _, n_wrong, _) in zip(self._orders, self._lengths.tolist(), strict=True)
        ]


def _parts(variables: Variables) -> Iterator[Variables]:
    """Return the smaller subsets, by size."""
    return chain.from_iterable(map(combinations, repeat(variables), range(len(variables))))


def _subsets(variables: Variables) -> list[Variables]:
    """Return all subsets, in the order of a table's cells."""
    subsets: list[Variables] = [()]
    for variable in reversed(variables):
        subsets += [(variable, *subset) for subset in subsets]
    return subsets


def _ragged(sets: list[Variables]) -> Ragged:
    lengths = np.fromiter(map(len, sets), np.int64, len(sets))
    return Ragged.from_lengths(lengths, np.fromiter(chain.from_iterable(sets), np.int32))
