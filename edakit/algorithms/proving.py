"""A short search before the exact method."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from edakit.algorithms.exact import DynamicProgramming, is_narrow
from edakit.base import checks, halt
from edakit.bits import Population
from edakit.evaluation.record import Generation, Record
from edakit.problems import AdditiveFunction
from edakit.problems.formulation import Formulation
from edakit.search import Algorithm
from edakit.search.strategy import Strategy


@dataclass(frozen=True, kw_only=True)
class SearchThenProve(Algorithm):
    """Search for a few generations, and then prove the optimum if the problem is narrow, or else search on.

    A run that reaches its target or bound at once is spared the junction tree, which takes longer to plan
    than a small problem takes to solve.

    Parameters
    ----------
    search : Algorithm
        Without a local search.
    generations : int, default 6
        Before the one of `DynamicProgramming`.
    max_cells : float, default 4e8
        The largest junction tree that counts as narrow.

    Examples
    --------
    >>> import edakit as ek
    >>> formula = ek.problems.random_sat(20, 200, rng=1)
    >>> result = ek.solve(formula, ek.SearchThenProve(search=ek.ClauseWeighting()), rng=1)
    >>> result.optimal, result.nit
    (True, 6)
    """

    search: Algorithm
    generations: int = 6
    max_cells: float = 4e8

    def __post_init__(self) -> None:
        checks.instance("search", self.search, Algorithm, "an algorithm, such as ClauseWeighting()")
        if self.search.climber is not None or self.search.inquires:
            raise ValueError(f"search must use the terms, without a local search, unlike {self.search!r}")
        checks.integer("generations", self.generations, 1)
        checks.real("max_cells", self.max_cells, 0)

    def strategy(self, formulation: Formulation, rng: np.random.Generator) -> Strategy:
        problem = formulation.problem
        if not isinstance(problem, AdditiveFunction):
            raise ValueError("SearchThenProve needs an additive problem, not a black box")
        return _Relay(self, problem, self.search.strategy(formulation, rng))


class _Relay(Strategy):
    _saved = "_turn", "exact"

    def __init__(self, options: SearchThenProve, problem: AdditiveFunction, search: Strategy) -> None:
        self._options, self._problem, self._search = options, problem, search
        self._turn, self._is_proving = 0, False

    def propose(self, rng: np.random.Generator) -> Population:
        problem, options = self._problem, self._options
        self._is_proving = self._turn == options.generations and is_narrow(problem, options.max_cells)
        if self._turn == options.generations:
            halt.check()  # a plan that was cut short says nothing about the width
        if self._is_proving:
            return DynamicProgramming().strategy(Formulation(problem), rng).propose(rng)
        return self.delegate(self._search, rng)

    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        self._turn += 1
        if self._is_proving:
            self.generation, self.exact = climbed, True
        else:
            search = self._search
            search.accept(proposed, climbed, record)
            self.generation, self.model, self.exact = search.generation, search.model, search.exact

    def measure(self, generation: Generation, record: Record, finished: bool) -> dict[str, Any] | None:
        return self._search.measure(generation, record, finished)

    def state(self) -> dict[str, Any] | None:
        own, search = super().state(), self._search.state()
        return None if own is None or search is None else own | {"search": search}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._search.generation, self._search.model = self.generation, self.model
        self._search.restore(state["search"])

    def stalled(self, record: Record, patience: int) -> bool:
        return self._turn > self._options.generations and self._search.stalled(record, patience)
