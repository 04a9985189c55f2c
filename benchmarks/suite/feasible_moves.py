"""Moves that stay feasible, one-hot groups as states, and recognised penalties; with their set-up."""

import numpy as np
import scipy.sparse
from scipy.optimize import LinearConstraint

import edakit as ek


def assignment(n):
    size = round(n**0.5)
    flows, distances = np.random.default_rng(1000).integers(10, size=(2, size, size))
    cells = np.arange(size**2).reshape(size, size)
    return ek.Qubo(np.kron(flows, distances)).subject_to(ek.OneHot([*cells, *cells.T]))


def losses_and_weights(n):
    rng = np.random.default_rng(1000)
    return -np.triu(rng.integers(100, size=(n, n))), rng.integers(1, 50, n)


def knapsack(n):
    losses, weights = losses_and_weights(n)
    return ek.Qubo(losses).subject_to(LinearConstraint(weights, ub=8 * n))


def penalised_knapsack(n):
    losses, weights = losses_and_weights(n)
    slack, capacity, penalty = 2 ** np.arange(10), 8 * n, 10 * n
    weights = np.r_[weights, slack]
    square = np.outer(weights, weights) - np.diag(2 * capacity * weights)
    return ek.Qubo(np.pad(losses, (0, len(slack))) + penalty * square, offset=penalty * capacity**2)


KINDS = {"assignment": assignment, "knapsack": knapsack, "penalised knapsack": penalised_knapsack}


class TenGenerations:
    params = (tuple(KINDS), (400, 1300))
    param_names = ("kind", "n")

    def setup(self, kind, n):
        self.problem = KINDS[kind](n)

    def solve(self):
        return ek.solve(self.problem, ek.Exchanges(), rng=1, max_generations=9)

    def time_solve(self, kind, n):
        self.solve()

    def track_value(self, kind, n):
        return self.solve().fun

    track_value.unit = "value"


class OneHotColouring:
    params = (100, 1000)
    param_names = ("n",)

    def setup(self, n):
        rng = np.random.default_rng(1000)
        hidden = rng.integers(10, size=n)
        graph = np.triu(rng.random((n, n)) < 20 / n) & (hidden[:, None] != hidden)
        clashes = scipy.sparse.kron(graph, np.eye(10, dtype=int), format="coo")
        self.problem = ek.Qubo(clashes).subject_to(ek.OneHot(np.arange(10 * n).reshape(n, 10)))

    def time_solve(self, n):
        ek.solve(self.problem, rng=1)
