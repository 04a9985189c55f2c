"""Tables as users give them, checked against their scopes and laid end to end."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from edakit.base import checks
from edakit.base.ragged import Ragged
from edakit.base.types import Integers, Numbers


class FlatTables(NamedTuple):
    """The number of states of each variable, and the tables' values in C order."""

    states: Integers
    values: Numbers


def flatten_tables(scopes: Ragged, tables: Iterable[ArrayLike], n: int) -> FlatTables:
    """Check and copy a table for each scope. A variable in no scope has two states."""
    if isinstance(tables, FlatTables):
        return FlatTables(tables.states, tables.values.copy())
    shapes, values = _flatten(scopes, tables)
    return FlatTables(_states(scopes, shapes, n), values)


def _flatten(scopes: Ragged, tables: Iterable[ArrayLike]) -> tuple[Integers, Numbers]:
    """Return the tables' shapes end to end, and their values end to end."""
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
    return shapes, checks.numeric("tables", values, finite=False)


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
