"""Constraints as users state them, and their conversion to rows."""

import reprlib
from collections.abc import Iterable, Iterator, ValuesView
from dataclasses import KW_ONLY, dataclass
from itertools import compress
from typing import Any, cast

import numpy as np

from edakit.base import checks, memory, optional
from edakit.base.labels import Labels, Locator, in_order
from edakit.base.ragged import Ragged
from edakit.base.types import Integers, Numbers
from edakit.problems.linear_rows import ITEM_BYTES, Block, LinearRows


@dataclass(frozen=True, eq=False)
class Count:
    """From `low` to `high` of some bits must be 1.

    Parameters
    ----------
    variables : sequence, optional
        By position, by label or as a mask; by default all.
    low, high : int, optional
        By default there is no limit on that side.

    Examples
    --------
    >>> import edakit as ek
    >>> best_two = ek.Linear([3, 9, 4, 7], sense="max").subject_to(ek.Count(high=2))
    >>> ek.solve(best_two, rng=1).x
    array([0, 1, 0, 1])
    """

    variables: Any = None
    _: KW_ONLY
    low: int | None = None
    high: int | None = None

    def __post_init__(self) -> None:
        if self.low is None and self.high is None:
            raise TypeError("Count needs low, high or both")
        low = 0 if self.low is None else checks.integer("low", self.low, 0, checks.INT64_MAX)
        if self.high is not None:
            checks.integer("high", self.high, low, checks.INT64_MAX)
        if isinstance(self.variables, Iterator):
            object.__setattr__(self, "variables", list(self.variables))


@dataclass(frozen=True, eq=False)
class OneHot:
    """Exactly one bit of each group must be 1. Groups may share bits, as those of an assignment do.

    Parameters
    ----------
    groups : list of lists, or array of shape (m, k)
        The variables of each, by position or by label.

    Examples
    --------
    >>> import edakit as ek
    >>> cheapest = ek.Linear([3, 1, 4, 2, 5], sense="min").subject_to(ek.OneHot([[0, 1, 2], [3, 4]]))
    >>> ek.solve(cheapest, rng=1).x
    array([0, 1, 0, 1, 0])
    """

    groups: Any

    def __post_init__(self) -> None:
        checks.instance("groups", self.groups, Iterable, "a list of lists of variables")
        groups = self.groups.copy() if isinstance(self.groups, np.ndarray) else list(self.groups)
        if any(isinstance(group, str) or not np.iterable(group) for group in groups):
            raise TypeError(f"groups must be a list of lists of variables, not {reprlib.repr(groups)}")
        object.__setattr__(
            self, "groups", groups if isinstance(groups, np.ndarray) else list(map(list, groups))
        )


def listed(constraints: Iterable[Any]) -> Iterator[Any]:
    """Yield the arguments of ``subject_to`` one by one, though some may be lists."""
    for constraint in constraints:
        if isinstance(constraint, list | tuple | Iterator | ValuesView):
            yield from listed(constraint)
        else:
            yield constraint


def as_rows(constraint: Any, number: int, states: Integers, labels: Labels | None) -> LinearRows:
    """Return the rows of a problem's constraint of this `number`."""
    name = f"constraint {number} ({type(constraint).__name__})"
    if isinstance(constraint, LinearRows) and constraint.n == len(states):
        return constraint
    if isinstance(constraint, OneHot):
        own, groups = f"the groups of {name}", constraint.groups
        if not isinstance(groups, np.ndarray) or groups.dtype == bool:
            groups = [_unmasked(own, group, len(states), labels) for group in groups]
        return _counts(name, _bit_sets(own, groups, states, labels), 1, 1, states)
    if isinstance(constraint, Count):
        given = constraint.variables
        if given is None:
            sets = _bit_sets(name, np.arange(len(states))[None], states, None)
        else:
            given = _unmasked(f"the variables of {name}", given, len(states), labels)
            sets = _bit_sets(f"the variables of {name}", [Locator(labels).some(name, given)], states, None)
        high = checks.INT64_MAX if constraint.high is None else constraint.high
        return _counts(name, sets, constraint.low or 0, high, states)
    if optional.is_instance(constraint, "scipy.optimize", "LinearConstraint"):
        return from_matrix(Block(name, 0), constraint.A, constraint.lb, constraint.ub, states)
    if optional.is_instance(constraint, "scipy.optimize", "NonlinearConstraint"):
        raise TypeError("a NonlinearConstraint needs a black box; use the problem's as_black_box()")
    raise TypeError(
        f"a constraint must be a Count, a OneHot or SciPy's LinearConstraint, not {reprlib.repr(constraint)}"
    )


def _unmasked(name: str, variables: Any, n: int, labels: Labels | None) -> Any:
    """Return the variables of an array of any shape in one row, and those of a mask by name."""
    if isinstance(variables, np.ndarray):
        variables = variables.ravel()
    is_flat = np.iterable(variables) and not isinstance(variables, str)
    if not is_flat or not len(variables) or not all(isinstance(one, bool | np.bool_) for one in variables):
        return variables
    mask = list(in_order(name, variables, labels))
    if len(mask) != n:
        raise ValueError(f"{name} are a mask of {len(mask)} flags, but there are {n} variables")
    return list(compress(labels or range(n), mask))


def _bit_sets(name: str, sets: Any, states: Integers, labels: Labels | None) -> Ragged:
    if labels is not None:
        locator = Locator(labels)
        sets = [[locator.one(name, variable) for variable in own] for own in _as_lists(sets)]
    checked = Ragged.index_sets(name, sets, len(states))[0]
    if (others := checked.items[states[checked.items] != 2]).size:
        raise ValueError(f"{name} counts bits, but variable {others[0]} has {states[others[0]]} states")
    return checked.ascending()


def _as_lists(sets: Any) -> Any:
    return sets.tolist() if isinstance(sets, np.ndarray) else sets


def _counts(name: str, sets: Ragged, low: int, high: int, states: Integers) -> LinearRows:
    memory.require(ITEM_BYTES * len(sets.items), f"reading {name}", "choose a smaller problem")
    lows, highs = np.full(len(sets), low), np.full(len(sets), high)
    return LinearRows.of(
        Block(name, len(sets)), sets, np.ones(len(sets.items), np.int64), lows, highs, states
    )


def from_matrix(block: Block, matrix: Any, lows: Any, highs: Any, states: Integers) -> LinearRows:
    """Check a dense or a sparse matrix with its bounds, which may be infinite. Return their rows."""
    from scipy import sparse

    name, n = block.name, len(states)
    is_sparse = bool(sparse.issparse(matrix))
    if not is_sparse:
        matrix = np.atleast_2d(checks.array(f"the matrix of {name}", matrix))
    if matrix.ndim != 2 or matrix.shape[1] != n:
        raise ValueError(f"the matrix of {name} must have {n} columns, but has the shape {matrix.shape}")
    n_items = matrix.nnz if is_sparse else np.count_nonzero(matrix)
    memory.require(ITEM_BYTES * (n_items + matrix.shape[0]), f"reading {name}", "choose a smaller problem")
    if is_sparse:
        entries = matrix.tocoo()
        places, values = (entries.row, entries.col), entries.data
    else:
        places = cast(tuple[Any, Any], np.nonzero(matrix))
        values = matrix[places]
    # Entries in the same place add up, which they must not do in a narrow type.
    rows = sparse.csr_array((checks.numeric(f"the matrix of {name}", values), places), matrix.shape)
    rows.sum_duplicates()
    variables = Ragged(rows.indptr.astype(np.int64), rows.indices.astype(np.int32))
    lows, highs = (
        _bounds(f"lb of {name}", lows, len(variables)),
        _bounds(f"ub of {name}", highs, len(variables)),
    )
    if (crossed := np.flatnonzero(lows > highs)).size:
        row = crossed[0]
        raise ValueError(f"row {row} of {name} has lb = {lows[row]} above ub = {highs[row]}")
    return LinearRows.of(block._replace(n_rows=len(variables)), variables, rows.data, lows, highs, states)


def _bounds(name: str, given: Any, n_rows: int) -> Numbers:
    bounds = checks.numeric(name, given, finite=False)
    if bounds.shape not in ((), (1,), (n_rows,)):
        raise ValueError(f"{name} must be one number or {n_rows}, not of shape {bounds.shape}")
    return np.broadcast_to(bounds, n_rows)
