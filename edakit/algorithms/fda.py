"""The factorized distribution algorithm."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from edakit.algorithms.population import PopulationAlgorithm, sample_network
from edakit.base import checks
from edakit.graphs import Factorization
from edakit.graphs.factorization import Drop
from edakit.models.estimation import Estimator
from edakit.problems import AdditiveFunction, Problem
from edakit.problems.terms import Kind
from edakit.search.generations import Breeder


@dataclass(frozen=True, kw_only=True)
class FDA(PopulationAlgorithm):
    """Sample from a factorization that follows the structure of the function (Alg. 2.5).

    Parameters
    ----------
    factorization : {"merge", "choose"} or Factorization, default "merge"
        Subfunction merge (Alg. 5.1) or choice (Alg. 2.6), with a start and ties drawn from the run's
        seed. A black box needs a given one.
    max_size : int, optional
        The most variables in a set of "merge" or "choose". By default 5, or the size of the
        problem's largest table.
    drop : {"weakest", "random"}, default "weakest"
        Which dependencies a larger set loses.
    **options
        Those of `PopulationAlgorithm`.

    Examples
    --------
    >>> import edakit as ek
    >>> ek.solve(ek.problems.deceptive(100, 5), ek.FDA(), rng=1).fun
    100
    """

    factorization: Literal["merge", "choose"] | Factorization = "merge"
    max_size: int | None = None
    drop: Drop = "weakest"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("drop", self.drop, ("weakest", "random"))
        if not isinstance(self.factorization, Factorization):
            checks.instance("factorization", self.factorization, str, "'merge', 'choose' or a Factorization")
            checks.choice("factorization", self.factorization, ("merge", "choose"))
        elif self.max_size is not None:
            raise ValueError("max_size does not apply to a given factorization")
        if self.max_size is not None:
            checks.integer("max_size", self.max_size, 1)

    def breeder(self, problem: Problem, rng: np.random.Generator) -> tuple[Breeder, int]:
        factorization = self._factorize(problem, rng)
        return partial(sample_network, Estimator(factorization, self.prior)), factorization.max_size

    def _factorize(self, problem: Problem, rng: np.random.Generator) -> Factorization:
        if isinstance(self.factorization, Factorization):
            if self.factorization.n != problem.n:
                raise ValueError(
                    f"factorization has {self.factorization.n} variables, but the problem {problem.n}"
                )
            return self.factorization
        if not isinstance(problem, AdditiveFunction):
            raise ValueError(
                "a black box has no known structure; give FDA a factorization=Factorization(sets, n)"
            )
        terms = problem.terms
        max_size = self.max_size or (
            int(terms.scopes.lengths.max(initial=5)) if terms.kind == Kind.TABLE else 5
        )
        find = Factorization.merge if self.factorization == "merge" else Factorization.choose
        return find(problem, rng=rng, max_size=max_size, drop=self.drop)
