"""The maximum entropy FDA."""

from dataclasses import dataclass

import numpy as np

from edakit.algorithms.eda.fda import FDA
from edakit.algorithms.eda.generations import Breeder
from edakit.algorithms.eda.population import fitting
from edakit.models.estimation import MaxEntEstimator
from edakit.problems import AdditiveFunction, Problem
from edakit.problems.problem import UnfitError


@dataclass(frozen=True, kw_only=True)
class MEFDA(FDA):
    """FDA that estimates only the subfunctions' marginals, and joins them by maximum entropy (Alg. 5.2).

    It needs a smaller population than FDA on the same factorization. The parameters are those of `FDA`,
    and the problem must be additive.

    Examples
    --------
    >>> import edakit as ek
    >>> ek.solve(ek.problems.deceptive_grid(10), ek.MEFDA(), rng=1).optimal
    True
    """

    _call_work = 400_000

    def breeder(self, problem: Problem, rng: np.random.Generator) -> tuple[Breeder, float]:
        if not isinstance(problem, AdditiveFunction):
            raise UnfitError("MEFDA needs the subfunctions of an additive problem; a black box can take FDA")
        factorization = self._factorize(problem, rng)
        return fitting(MaxEntEstimator(factorization, self.prior, problem.terms.scopes, problem.space))
