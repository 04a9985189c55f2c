"""BKDA as chapter 6 of the thesis ran it."""

import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

import edakit as ek
from edakit.inference import Beliefs, ConvergenceWarning, JunctionTree, gbp


@dataclass(frozen=True)
class Case:
    """A problem, an optimum, and the factorization whose sets are the maximal regions."""

    problem: ek.AdditiveFunction
    optimum: NDArray[np.int64]
    factorization: ek.Factorization

    def graph(self) -> ek.RegionGraph:
        """Return the region graph."""
        return ek.RegionGraph.cluster_variation(self.problem, self.factorization)

    def propagate(self, beta: float = 1, **options: Any) -> Beliefs:
        """Run GBP. Linear damping gives the printed steps, though Alg. 6.1 cites geometric damping."""
        options = {"damping": "linear", "alpha": 0.5, "max_iter": 20_000, **options}
        # The items look at `converged` themselves.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return gbp(self.graph(), beta, **options)

    def chance(self, beliefs: Beliefs) -> float:
        """Return the probability of sampling the optimum."""
        return float(beliefs.factorize(self.factorization).probability(self.optimum))

    def exact(self, beta: float = 1) -> float:
        """Return the optimum's probability in the Boltzmann distribution."""
        return float(JunctionTree(self.problem, beta).probability(self.optimum))


def steps(beliefs: Beliefs) -> int:
    """Count as the thesis does, without the sweep that finds no change."""
    return beliefs.iterations - 1


@cache
def spin_glass(side: int, seed: int) -> tuple[ek.Ising, NDArray[np.int64]]:
    """Return an instance of the thesis, and a ground state."""
    problem = ek.problems.hoens_ising(side, seed)
    return problem, JunctionTree(problem).most_probable()[0][0]
