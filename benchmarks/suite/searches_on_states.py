"""The searches on additive problems of many states, through `solve` and with their set-up."""

import numpy as np
import scipy.sparse

import edakit as ek


def grid_edges(side):
    sites = np.arange(side * side).reshape(side, side)
    return np.r_[sites[:-1].ravel(), sites[:, :-1].ravel()], np.r_[sites[1:].ravel(), sites[:, 1:].ravel()]


def potts_glass(side):
    edges = grid_edges(side)
    couplings = np.random.default_rng(1000).normal(size=len(edges[0]))
    return ek.Potts(scipy.sparse.coo_array((couplings, edges), shape=(side**2, side**2)), 4)


def random_tables(side):
    scopes = np.column_stack(grid_edges(side))
    tables = np.random.default_rng(1000).normal(size=(len(scopes), 5, 5))
    return ek.AdditiveFunction(scopes, tables, sense="min")


KINDS = {"Potts": potts_glass, "tables": random_tables}
SEARCHES = "SimulatedAnnealing", "TabuSearch", "ExactMoves", "MaxProduct", "IMKLH", "default"


class TenGenerations:
    params = (SEARCHES, tuple(KINDS), (30, 95))
    param_names = ("algorithm", "kind", "side")

    def setup(self, name, kind, side):
        self.problem, self.algorithm = KINDS[kind](side), None if name == "default" else getattr(ek, name)()

    def solve(self):
        return ek.solve(self.problem, self.algorithm, rng=1, max_generations=9)

    def time_solve(self, name, kind, side):
        self.solve()

    def track_value(self, name, kind, side):
        return self.solve().fun / self.problem.n

    track_value.unit = "energy of a site"


class Colouring:
    params = (100, 1000)
    param_names = ("n",)

    def setup(self, n):
        rng = np.random.default_rng(1000)
        hidden = rng.integers(10, size=n)
        graph = np.triu(rng.random((n, n)) < 20 / n) & (hidden[:, None] != hidden)
        self.problem = ek.problems.graph_colouring(graph, 10)

    def time_solve(self, n):
        ek.solve(self.problem, rng=1)


class Sampling:
    params = (5, 16)
    param_names = ("side",)

    def time_sample(self, side):
        ek.inference.sample(potts_glass(side), rng=1, sweeps=2)
