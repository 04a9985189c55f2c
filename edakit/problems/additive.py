"""Additively decomposable functions (thesis Def. 2.3)."""

import math
from collections.abc import Hashable, Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from edakit.base import checks, memory
from edakit.base.ragged import Ragged, Rows, offsets
from edakit.base.types import Bits, Integers, Numbers, Sense
from edakit.bits import Population
from edakit.problems.blackbox import BlackBox
from edakit.problems.problem import Problem
from edakit.problems.terms import Kind, Terms, magnitude

NO_PATTERN = np.zeros(0, np.uint8)


class AdditiveFunction(Problem):
    """The function ``offset + sum(table[x[scope]])`` (eq. 2.22).

    Parameters
    ----------
    scopes : list of lists of int
        The variables of each subfunction.
    tables : list of array_like
        The values of each subfunction, with one axis for each variable of its scope, in the order
        written. An axis may have any number of states, but only bits can be searched. The worst
        infinity forbids a state: ``-inf`` for ``sense="max"``, ``inf`` for ``"min"``.
    sense : {"max", "min"}
    n : int, optional
        The number of variables; by default, the fewest that the scopes allow.
    offset : int or float, default 0
    labels : sequence, optional
        A name for each variable.

    Attributes
    ----------
    states : ndarray of shape (n,)
        The number of states of each variable.
    terms : Terms
        The function as the kernels see it.

    Examples
    --------
    >>> import edakit as ek
    >>> f = ek.AdditiveFunction([[0, 1], [2]], [[[0, 5], [1, 0]], [0, 2]], sense="max")
    >>> f.evaluate([0, 1, 1]), f.bound
    (7, 7)
    """

    _forbids = False  # whether an infeasible point's value is infinite
    _binary = True

    def __init__(
        self,
        scopes: Rows,
        tables: Iterable[ArrayLike],
        *,
        sense: Sense,
        n: int | None = None,
        offset: float = 0,
        labels: Iterable[Hashable] | None = None,
    ) -> None:
        sets, n = Ragged.index_sets("scopes", scopes, n)
        super().__init__(n, sense)
        shapes, sizes, values = _flatten(sets, tables)
        self.states = _states(sets, shapes, n)
        self._binary = bool((self.states == 2).all())
        starts = offsets(sizes)
        forbidden = np.isinf(values)
        if forbidden.any():
            if (self.signed(values[forbidden]) > 0).any():
                best = self.signed(math.inf)
                raise ValueError(f"tables must not hold {best} for sense={sense!r}; {-best} forbids a state")
            # A finite penalty ranks infeasible points by how many tables forbid them.
            values[forbidden] = 0
            largest = magnitude(np.maximum.reduceat(np.abs(values), starts[:-1]))
            largest = largest + abs(checks.real("offset", offset)) or 1.0
            values[forbidden] = self.signed(-4 * largest)
            self.floor, self._forbids = -2 * largest, True
        self._define("tables", Kind.TABLE, sets, values, offset, labels, starts=starts)
        mirror = np.repeat(starts[:-1] + starts[1:] - 1, sizes) - np.arange(len(values))
        self.symmetric = self._binary and np.array_equal(values, values[mirror])

    def _define(
        self,
        name: str,
        kind: Kind,
        scopes: Ragged,
        values: Numbers,
        offset: float,
        labels: Iterable[Hashable] | None,
        *,
        starts: Integers | None = None,
        pattern: Bits = NO_PATTERN,
    ) -> None:
        """Set the function from its terms' `values`: two for each, unless `starts` divides them."""
        self.offset = checks.real("offset", offset)
        self.labels = None if labels is None else tuple(labels)
        if self.labels is not None and not len(self.labels) == len(set(self.labels)) == self.n:
            raise ValueError(f"labels must be {self.n} different names, one for each variable")
        if isinstance(self.offset, float):
            values = values.astype(np.float64)
        if starts is None:
            starts = np.arange(0, values.size + 1, 2)
        constant = self.signed(self.offset if values.dtype == np.int64 else float(self.offset))
        self.terms = Terms(kind, self.n, scopes, starts, self.signed(values.ravel()), constant, pattern)
        self.terms.check_range(name)
        self.bound = self.to_value(np.array(self.terms.total(self.terms.highest))).item()

    @cached_property
    def states(self) -> Integers:
        """The number of states of each variable."""
        return np.full(self.n, 2)

    @cached_property
    def scopes(self) -> list[tuple[int, ...]]:
        """The variables of each subfunction."""
        return self.terms.scopes.tolist()

    @property
    def tables(self) -> list[Numbers]:
        """The values of each subfunction, with an axis for each variable of its scope."""
        terms = self.terms
        if terms.kind != Kind.TABLE:
            n_bytes = 8 * np.exp2(np.minimum(terms.scopes.lengths, 500.0)).sum()
            memory.require(n_bytes, "writing each term as a table", "split the long clauses")
        values = self.signed(terms.scores).copy()
        if self._forbids:
            values[terms.scores < self.floor] = self.signed(-math.inf)
        tables = []
        for term, scope in enumerate(self.scopes):
            own = values[terms.score_starts[term] : terms.score_starts[term + 1]]
            shape = self.states[list(scope)]
            if terms.kind == Kind.PARITY:
                own = own[np.bitwise_count(np.arange(2 ** len(scope))) & 1]
            elif terms.kind == Kind.MATCH:
                pattern = terms.pattern[terms.scopes.starts[term] : terms.scopes.starts[term + 1]]
                own, matched = np.full(shape, own[0]), own[1]
                own[tuple(pattern)] = matched
            tables.append(own.reshape(shape))
        return tables

    def as_black_box(self) -> BlackBox:
        """Return the same function with its structure hidden, to compare algorithms by evaluations."""
        self.require_bits()
        box = BlackBox(self.evaluate, self.n, sense=self.sense, vectorized=True)
        box.bound, box.floor = self.bound, self.floor
        return box

    def require_bits(self) -> None:
        """Refuse a problem that cannot be searched."""
        if not self._binary:
            variable = np.argmax(self.states != 2)
            raise ValueError(
                f"search is over bits only, but variable {variable} has {self.states[variable]} states"
            )

    def score(self, x: ArrayLike) -> Numbers:
        """Check the points `x`, and return their scores."""
        if self._binary:
            return self.terms.evaluate(Population.from_bits(np.atleast_2d(checks.bits("x", x, self.n))))
        points = np.atleast_2d(checks.points("x", x, self.n))
        bad = np.argwhere(~((points >= 0) & (points < self.states) & (points == np.floor(points))))
        if len(bad):
            point, variable = bad[0]
            raise ValueError(
                f"x gives variable {variable} the state {points[point, variable]}, "
                f"but its states are 0 to {self.states[variable] - 1}"
            )
        scopes = self.terms.scopes
        cells = np.zeros((len(points), len(scopes)), np.int64)
        for position in range(scopes.lengths.max()):
            terms = np.flatnonzero(scopes.lengths > position)
            variables = scopes.items[scopes.starts[terms] + position]
            cells[:, terms] = cells[:, terms] * self.states[variables] + points[:, variables].astype(np.int64)
        picked = self.terms.scores[self.terms.score_starts[:-1] + cells]
        return np.array([self.terms.total(scores) for scores in picked], self.terms.scores.dtype)

    def to_value(self, scores: Numbers) -> Numbers:
        """Turn scores into values, which are infinite where a table forbids the point."""
        return self.signed(np.where(scores < self.floor, -np.inf, scores) if self._forbids else scores)

    def _is_integer(self) -> bool:
        return bool(self.terms.scores.dtype == np.int64)


def _flatten(scopes: Ragged, tables: Iterable[ArrayLike]) -> tuple[Integers, Integers, Numbers]:
    """Return the tables' shapes end to end, their sizes, and their values end to end."""
    if isinstance(tables, np.ndarray) and tables.dtype != object and tables.ndim:
        n_axes = np.full(len(tables), tables.ndim - 1)
        sizes = np.full(len(tables), math.prod(tables.shape[1:]))
        shapes, values = np.tile(np.array(tables.shape[1:], np.int64), len(tables)), tables.ravel()
    else:
        checks.instance("tables", tables, Iterable, "a list of arrays")
        arrays = [checks.array(f"tables[{i}]", table) for i, table in enumerate(tables)]
        n_axes = np.array([table.ndim for table in arrays], np.int64)
        sizes = np.array([table.size for table in arrays], np.int64)
        shapes = np.array([states for table in arrays for states in table.shape], np.int64)
        values = np.concatenate([table.ravel() for table in arrays] or [np.zeros(0)])
        if values.dtype.kind == "f" and (np.abs(values[np.isfinite(values)]) >= 2**53).any():
            checks.array("tables", [value for table in arrays for value in table.flat])
    if len(sizes) != len(scopes):
        raise ValueError(f"there are {len(scopes)} scopes but {len(sizes)} tables")
    wrong = np.flatnonzero((n_axes != scopes.lengths) | (sizes == 0))
    if wrong.size:
        i = wrong[0]
        raise ValueError(
            f"tables[{i}] needs an axis for each of the {scopes.lengths[i]} variables of its scope, "
            f"but has {n_axes[i]} axes and {sizes[i]} values"
        )
    if sizes.max(initial=0) > 2**30:
        raise ValueError(f"tables[{sizes.argmax()}] has more than 2^30 values")
    return shapes, sizes, checks.numeric("tables", values, finite=False)


def _states(scopes: Ragged, shapes: Integers, n: int) -> Integers:
    """Return each variable's number of states, on which its tables must agree."""
    states = np.full(n, 2)
    states[scopes.items] = shapes
    clash = np.flatnonzero(states[scopes.items] != shapes)
    if clash.size:
        variable = scopes.items[clash[0]]
        raise ValueError(
            f"variable {variable} has {shapes[clash[0]]} states in tables[{scopes.row_of_items()[clash[0]]}] "
            f"but {states[variable]} in another table"
        )
    return states
