"""The marginals and expectations that a user gives to IPF."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from edakit.base import checks
from edakit.base.ragged import Ragged
from edakit.base.types import Integers
from edakit.models.scaling import Operation
from edakit.problems.tables import flatten_tables

Scope: TypeAlias = int | Sequence[int]
Marginals: TypeAlias = Mapping[Scope, ArrayLike] | Iterable[tuple[Scope, ArrayLike]]
Expectations: TypeAlias = Iterable[tuple[Scope, ArrayLike, float]]


class Constraints:
    """Checked constraints: their `scopes`, their `targets` end to end, and a step for each."""

    def __init__(self, marginals: Marginals, expectations: Expectations, states: Integers | None) -> None:
        pairs = _tuples("marginals", marginals.items() if isinstance(marginals, Mapping) else marginals, 2)
        triples = _tuples("expectations", expectations, 3)
        if states is None and not pairs + triples:
            raise ValueError("IPF needs marginals, expectations or a start")
        tables = [checks.distribution(f"the marginal of {scope}", table) for scope, table in pairs]
        for index, (_, function, mean) in enumerate(triples):
            name = f"expectations[{index}]"
            deviations = checks.numeric(name, function) - float(checks.real(f"the mean of {name}", mean))
            tables.append(deviations / (np.abs(deviations).max(initial=0) or 1))
        scopes: list[Any] = [row[0] if isinstance(row[0], Iterable) else [row[0]] for row in pairs + triples]
        self.scopes, n = Ragged.index_sets("constraints", scopes, None if states is None else len(states))
        self.states, targets = flatten_tables(self.scopes, tables, n)
        if states is not None:
            clashes = self.scopes.items[self.states[self.scopes.items] != states[self.scopes.items]]
            if clashes.size:
                raise ValueError(
                    f"variable {clashes[0]} has {states[clashes[0]]} states in start, but not in a constraint"
                )
            self.states = states
        self.targets = targets.astype(np.float64)
        operations = np.repeat([Operation.FIT, Operation.EXPECT], [len(pairs), len(triples)])
        starts = self.scopes.table_starts(self.states)[:-1]
        self.steps = np.column_stack([operations, np.arange(len(starts)), starts])


def _tuples(name: str, rows: Iterable[object], length: int) -> list[tuple[Any, ...]]:
    layout = "(variables, table)" if length == 2 else "(variables, table, mean)"
    checks.instance(name, rows, Iterable, f"a list of {layout}")
    result = [tuple(row) if isinstance(row, tuple | list) else () for row in rows]
    if any(len(row) != length for row in result):
        raise TypeError(f"{name} must be a list of {layout}")
    return result
