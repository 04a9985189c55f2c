"""Junction trees, IPF, networks and information measures."""

import numpy as np
from scipy import sparse

import edakit as ek
from edakit.inference import JunctionTree


class Grid:
    params = (10, 15, 20)
    param_names = ("side",)

    def setup(self, side):
        self.problem = ek.problems.random_ising(side, field=0.1, rng=1000)

    def time_optimum(self, side):
        JunctionTree(self.problem).most_probable()

    def time_marginals(self, side):
        JunctionTree(self.problem).marginals()

    def peakmem_marginals(self, side):
        JunctionTree(self.problem).marginals()

    def time_thousand_samples(self, side):
        JunctionTree(self.problem).sample(1000, rng=1)


class Tree:
    params = (("chain", "random"), (100_000, 1_000_000))
    param_names = ("shape", "n")

    def setup(self, shape, n):
        rng, children = np.random.default_rng(1000), np.arange(1, n)
        parents = children - 1 if shape == "chain" else rng.integers(children)
        self.problem = ek.Ising(sparse.coo_array((rng.normal(size=n - 1), (parents, children)), (n, n)), 0.1)

    def time_marginals(self, shape, n):
        JunctionTree(self.problem).marginal(0)

    def peakmem_marginals(self, shape, n):
        JunctionTree(self.problem).marginal(0)


class IpfOnCircle:
    params = (1000, 10_000)
    param_names = ("n",)

    def setup(self, n):
        tree = JunctionTree(ek.problems.random_ising(n, 1, periodic=True, rng=1000))
        self.marginals = {scope: tree.marginal(scope) for scope in tree.problem.scopes}

    def time_fit(self, n):
        ek.inference.ipf_on_tree(self.marginals)


class PairwiseInformation:
    params = ((2, 3), (200, 2000))
    param_names = ("states", "n")

    def setup(self, states, n):
        self.points = np.random.default_rng(1000).integers(states, size=(3000, n))

    def time_all_pairs(self, states, n):
        ek.information.pairwise_mutual_information(self.points)
