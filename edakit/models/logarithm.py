"""A model's logarithm as a problem, on which inference works."""

from typing import Any

from edakit.base.categories import StateNames, numbered_points, state_number
from edakit.base.labels import Labels
from edakit.base.ragged import Ragged
from edakit.problems import AdditiveFunction
from edakit.problems.tables import FlatTables


class NamedLogarithm(AdditiveFunction):
    """The logarithm of a model whose states have names, by which evidence and points may give them."""

    state_names: StateNames

    def in_order(self, name: str, x: Any) -> Any:
        return numbered_points(name, x, self.states, self.labels, self.state_names)

    def _state_number(self, name: str, variable: int, state: Any) -> int:
        return super()._state_number(name, variable, state_number(name, state, self.state_names[variable]))


def log_function(
    scopes: Ragged, logs: FlatTables, labels: Labels | None, state_names: StateNames | None
) -> AdditiveFunction:
    """Return the sum of a model's log tables, with the model's names, as a function to be maximised."""
    if state_names is None:
        return AdditiveFunction(scopes, logs, sense="max", n=len(logs.states), labels=labels)
    function = NamedLogarithm(scopes, logs, sense="max", n=len(logs.states), labels=labels)
    function.state_names = state_names
    return function


def state_names_of(problem: AdditiveFunction) -> StateNames | None:
    """Return the names of a problem's states, if it has any."""
    return problem.state_names if isinstance(problem, NamedLogarithm) else None
