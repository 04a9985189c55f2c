"""Population algorithms on variables of many states."""

import numpy as np

import edakit as ek


def random_circle(n, n_states):
    """Return a random table on each pair of neighbours."""
    scopes = np.column_stack([np.arange(n), np.roll(np.arange(n), 1)])
    tables = np.random.default_rng(1000).integers(10, size=(n, n_states, n_states))
    return ek.AdditiveFunction(scopes, tables, sense="max")


class GenerationOnStates:
    params = (("UMDA", "FDA", "MEFDA", "SGA"), (3, 4, 20), ((20, 50), (1000, 1000), (10_000, 1000)))
    param_names = ("algorithm", "states", "n, N")
    unit = "µs"

    def track_time(self, name, n_states, sizes):
        n, size = sizes
        algorithm = getattr(ek, name)(population_size=size)
        result = ek.solve(
            random_circle(n, n_states), algorithm, rng=1, max_generations=200_000 // n // size + 9
        )
        return 1e6 * result.elapsed / (result.nit + 1)


class LargeCircleOfStates:
    params = (4, 20)
    param_names = ("states",)

    def setup(self, n_states):
        self.problem, self.fda = random_circle(10_000, n_states), ek.FDA(population_size=10_000)

    def time_set_up(self, n_states):
        self.fda.start(self.problem, rng=1)

    def peakmem_three_generations(self, n_states):
        ek.solve(self.problem, self.fda, rng=1, max_generations=2)
