"""Structure learning, and the generations that rest on it."""

import edakit as ek


class Structure:
    params = (200, 2000)
    param_names = ("n",)

    def setup(self, n):
        self.points = ek.inference.JunctionTree(ek.problems.deceptive_circle(n), 0.5).sample(3000, rng=1000)

    def time_network(self, n):
        ek.learning.learn_network(self.points)

    def peakmem_network(self, n):
        ek.learning.learn_network(self.points)

    def time_polytree(self, n):
        ek.learning.learn_polytree(self.points, rng=1)

    def time_independence_graph(self, n):
        ek.learning.independence_graph(self.points)


ALGORITHMS = {
    "LFDA": ek.LFDA(population_size=10_000),
    "PADA": ek.PADA(population_size=10_000),
    "MK1": ek.KikuchiEDA(population_size=500),
    "MK2": ek.KikuchiEDA(population_size=500, operator="MK2", cycles=5),
    "generalized": ek.GeneralizedEDA(population_size=500),
    "adaptive": ek.AdaptiveEDA(population_size=500),
}


class LearningGenerations:
    params = (tuple(ALGORITHMS), (200, 2000))
    param_names = ("algorithm", "n")

    def setup(self, algorithm, n):
        self.problem = ek.problems.deceptive(n, 5)

    def time_three_generations(self, algorithm, n):
        ek.solve(self.problem, ALGORITHMS[algorithm], rng=1, max_generations=3)
