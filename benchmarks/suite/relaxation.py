"""The linear relaxation: its set-up, and the time to a proof."""

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint

import edakit as ek


def knapsack(n):
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 1000, (5, n))
    profits = weights.sum(axis=0) // 5 + rng.integers(500, size=n)
    return ek.Linear(profits, sense="max").subject_to(LinearConstraint(weights, ub=weights.sum(axis=1) // 4))


def assignment(n):
    cells, costs = np.arange(n * n).reshape(n, n), np.random.default_rng(0).integers(1000, size=n * n)
    return ek.Linear(costs, sense="min").subject_to(ek.OneHot(cells), ek.OneHot(cells.T))


class Proof:
    params = ("knapsack", "assignment"), (30, 60)
    param_names = ("problem", "size")

    def setup(self, name, size):
        self.problem = {"knapsack": knapsack, "assignment": assignment}[name](size)

    def time_to_proof(self, name, size):
        ek.solve(self.problem, ek.Relaxation(), rng=0, time_limit=20)


class FirstStep:
    params = (100_000, 1_000_000)
    param_names = ("non_zeros",)

    def setup(self, n_items):
        rng, n = np.random.default_rng(0), n_items // 10
        places = rng.integers(n // 10, size=n_items), np.arange(n).repeat(10)
        covers = LinearConstraint(sparse.csr_array((np.ones(n_items, int), places)), lb=1)
        self.problem = ek.Linear(rng.integers(1, 100, n), sense="min").subject_to(covers)

    def time_first_step(self, n_items):
        ek.solve(self.problem, ek.Relaxation(), rng=0, max_generations=0)
