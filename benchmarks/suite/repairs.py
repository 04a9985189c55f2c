"""Searches that repair their points against linear constraints."""

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, NonlinearConstraint

import edakit as ek


class Covers:
    """Each set covers about ten of the elements, of which there are a tenth as many."""

    params = (1000, 10_000)
    param_names = ("n",)

    def setup(self, n):
        rng = np.random.default_rng(0)
        places = rng.integers(n // 10, size=10 * n), rng.integers(n, size=10 * n)
        covered = LinearConstraint(sparse.csr_array((np.ones(10 * n), places), (n // 10, n)), lb=1)
        self.problem = ek.Linear(rng.integers(1, 101, n), sense="min").subject_to(covered)

    def time_umda(self, n):
        ek.solve(self.problem, ek.UMDA(population_size=100), rng=1, max_generations=5)

    def peakmem_umda(self, n):
        self.time_umda(n)

    def time_climbing(self, n):
        ek.solve(self.problem, ek.IMKLH(), rng=1, max_generations=5)


class ConstrainedBoxes:
    params = (100, 1000)
    param_names = ("n",)

    def setup(self, n):
        profits = np.random.default_rng(0).integers(100, size=n)
        self.box = ek.BlackBox(lambda x: x @ profits, n, sense="max", vectorized=True)

    def time_count(self, n):
        ek.solve(self.box.subject_to(ek.Count(low=10, high=10)), rng=1, max_evaluations=5000)

    def time_nonlinear(self, n):
        ek.solve(self.box.subject_to(NonlinearConstraint(np.sum, 0, 10)), rng=1, max_evaluations=5000)
