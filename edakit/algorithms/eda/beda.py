"""The Boltzmann estimated distribution algorithm."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from edakit.algorithms.eda.generations import Breeder
from edakit.algorithms.eda.population import PopulationAlgorithm, sample_network
from edakit.algorithms.eda.selection import Boltzmann, Selection
from edakit.base import memory
from edakit.graphs import Factorization
from edakit.models.estimation import Estimator
from edakit.problems import Problem


@dataclass(frozen=True, kw_only=True)
class BEDA(PopulationAlgorithm):
    """Estimate the whole distribution after Boltzmann selection, in a table of ``2**n`` cells (Alg. 2.4).

    It is for small `n`: 26 at most under the default memory limit. The parameters are those of
    `PopulationAlgorithm`, with ``Boltzmann()`` as the selection.
    """

    selection: Selection = Boltzmann()  # noqa: RUF009 (frozen)

    def breeder(self, problem: Problem, rng: np.random.Generator) -> tuple[Breeder, int]:
        memory.require(48 * 2.0 ** min(problem.n, 1000), f"BEDA on {problem.n} variables", "use FDA")
        return partial(sample_network, Estimator(Factorization([range(problem.n)]), self.prior)), problem.n
