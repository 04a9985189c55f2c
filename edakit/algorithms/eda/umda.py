"""The univariate marginal distribution algorithm."""

from dataclasses import dataclass

import numpy as np

from edakit.algorithms.eda.generations import Breeder
from edakit.algorithms.eda.population import PopulationAlgorithm, fitting
from edakit.graphs import Factorization
from edakit.models.estimation import Estimator
from edakit.problems import Problem


@dataclass(frozen=True, kw_only=True)
class UMDA(PopulationAlgorithm):
    """Draw each variable by itself, with its frequencies among the selected points (Alg. 2.2).

    The parameters are those of `PopulationAlgorithm`.

    Examples
    --------
    >>> import edakit as ek
    >>> ek.solve(ek.problems.onemax(1000), ek.UMDA(), rng=1).fun
    1000
    """

    def breeder(self, problem: Problem, rng: np.random.Generator) -> tuple[Breeder, float]:
        return fitting(Estimator(Factorization.univariate(problem.n), self.prior, problem.space))
