"""The measures of a search by which an EDA can adapt (Santana et al., section 4)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edakit.base._numerics import moments
from edakit.bits import Population
from edakit.bits.rows import to_keys
from edakit.search.generations import GenerationLoop, Selected
from edakit.search.record import Generation, Record
from edakit.search.selection import Selection


@dataclass(eq=False, kw_only=True)
class MeasuredLoop(GenerationLoop):
    """Notes how each generation was made. Gains are in scores, so that more is better for either sense."""

    describe: Callable[[Any], dict[str, Any]]  # a model, or None
    measures: dict[str, Any] = field(init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._mean = math.nan
        self._no_parents: dict[str, Any] = {"selected_mean": math.nan, "selected": 0, "distinct": 0}
        self._parents = self._no_parents
        self.measures = self.blank_measures = self._measure(math.nan, 0, 0)

    def propose(self, rng: np.random.Generator) -> Population:
        self._parents = self._no_parents
        return super().propose(rng)

    def _select(self, points: Population, selection: Selection, rng: np.random.Generator) -> Selected:
        selected = super()._select(points, selection, rng)
        self._parents = {
            "selected_mean": moments(selected.scores[selected.chosen])[0],
            "selected": len(selected.chosen),
            "distinct": len(set(to_keys(selected.rows))),
        }
        return selected

    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        super().accept(proposed, climbed, record)
        mean = moments(self.generation.scores)[0]
        stagnation = len(record.history) - record.nit_best
        self.measures, self._mean = self._measure(mean, len(self.generation.scores), stagnation), mean

    def _measure(self, mean: float, size: int, stagnation: int) -> dict[str, Any]:
        response, amount = mean - self._mean, self._parents["selected_mean"] - self._mean
        return {
            "population_size": size,
            "response": response,
            "amount": amount,
            "heritability": response / amount if amount else math.nan,
            "distinct": self._parents["distinct"],
            "stagnation": stagnation,
        } | self.describe(self.model)
