"""Region graphs and approximate inference."""

import edakit as ek
from edakit.inference import RegionGraph, cccp, gbp, max_product, mean_field


class Loopy:
    params = (("bethe", "short_loops"), (30, 100, 300))
    param_names = ("regions", "side")

    def setup(self, regions, side):
        self.problem = ek.problems.random_ising(side, field=0.1, rng=1000)
        self.graph = getattr(RegionGraph, regions)(self.problem)
        for method in gbp, cccp:  # the first call lays out the graph
            method(self.graph, tol=0, max_iter=1)

    def time_graph(self, regions, side):
        getattr(RegionGraph, regions)(self.problem)

    def time_twenty_sweeps(self, regions, side):
        gbp(self.graph, tol=0, max_iter=20)

    def peakmem_twenty_sweeps(self, regions, side):
        gbp(self.graph, tol=0, max_iter=20)

    def time_ten_cccp_steps(self, regions, side):
        cccp(self.graph, tol=0, max_iter=10)


class FromProblem:
    params = (15, 50)
    param_names = ("side",)

    def setup(self, side):
        self.problem = ek.problems.random_ising(side, field=0.1, rng=1000)

    def time_mean_field(self, side):
        mean_field(self.problem)

    def time_max_product(self, side):
        max_product(self.problem)

    def time_ten_generations_of_bkda(self, side):
        bkda = ek.BKDA(factorization=ek.Factorization.grid(side, side, 5))
        ek.solve(self.problem, bkda, rng=1, max_generations=9)

    def time_thousand_samples(self, side):
        ek.inference.sample(self.problem, size=1000, rng=1)

    def time_five_cycles_of_annealing(self, side):
        ek.solve(self.problem, ek.PopulationAnnealing(), rng=1, max_generations=70)
