"""Times `solve` with no settings beside dwave-samplers' simulated annealing, on one thread.

The measure is the expected time to the target: the total of ten seeds over the hits, where no hit counts as
one. A side stops after three misses in a row. The target is the best value that either side finds in longer
runs. The peer takes the best of six settings, chosen on another instance of the family. Its set-up is not
timed, and it restarts until it hits.
"""

import argparse
import time
from itertools import product

import dimod
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler
from peers import show
from scipy import sparse

import edakit as ek


def lattice(side, dimensions, **options):
    return lambda seed: ek.problems.random_ising(side, dimensions, rng=seed, **options)


def random_graph(n, density):
    return lambda seed: ek.MaxCut(sparse.triu(np.random.default_rng(seed).random((n, n)) < density, 1) * 1)


def beasley(n):
    def make(seed):
        rng = np.random.default_rng(seed)
        upper = np.triu(rng.integers(-100, 101, (n, n)) * (rng.random((n, n)) < 0.1))
        return ek.Qubo(upper + np.triu(upper, 1).T, sense="max")

    return make


FAMILIES = {
    "8x8x8, +-J": lattice(8, 3, couplings="pm", periodic=True),
    "8x8x8, Gaussian": lattice(8, 3, couplings="gaussian", periodic=True),
    "MaxCut, n = 800, 6 % of the edges": random_graph(800, 0.06),
    "QUBO, n = 500, 10 % of the entries": beasley(500),
}
SETTINGS = list(
    product((300, 2000, 10_000), (False, True))
)  # the sweeps, and whether to set the temperatures


def as_model(problem):
    """Return a model of spins whose energy is the negative score."""
    model = dimod.BQM(problem.n, "BINARY")
    for scope, table in zip(problem.scopes, problem.tables, strict=True):
        costs = -problem.signed(table)
        for axis, variable in enumerate(scope):
            model.add_linear(variable, costs.take(1, axis).flat[0] - costs.flat[0])
        if len(scope) == 2:
            model.add_quadratic(*scope, costs[0, 0] + costs[1, 1] - costs[0, 1] - costs[1, 0])
    return model.change_vartype("SPIN")


def annealer(problem, setting):
    model, (n_sweeps, by_hand) = as_model(problem), setting
    unit = 2 * np.sqrt(2 * np.sum(np.square(list(model.quadratic.values()))) / problem.n)
    betas = np.append(1 / np.linspace(0.65, 0.1, n_sweeps), np.geomspace(10, 2000, 16)) / unit
    schedule = (
        {"beta_schedule_type": "custom", "beta_schedule": betas} if by_hand else {"num_sweeps": n_sweeps}
    )

    def run(seed, target, limit):
        rng, start, best = np.random.default_rng(seed), time.perf_counter(), -np.inf
        while best < target and time.perf_counter() - start < limit:
            reads = {"num_reads": max(1, 3000 // n_sweeps), "seed": int(rng.integers(2**31))}
            samples = SimulatedAnnealingSampler().sample(model, **reads, **schedule)
            best = max(best, problem.score(samples.record.sample[:, np.argsort(samples.variables)] > 0).max())
        return time.perf_counter() - start, best

    return run


def ours(problem):
    def run(seed, target, limit):
        goal = problem.signed(target) if np.isfinite(target) else None
        result = ek.solve(problem, rng=seed, target=goal, time_limit=limit)
        return result.elapsed, problem.signed(result.fun)

    return run


def time_to_target(run, target, limit, n_seeds=10):
    total = n_hits = n_misses = 0
    for seed in range(n_seeds):
        duration, score = run(seed, target, limit)
        total, n_hits, n_misses = (
            total + duration,
            n_hits + (score >= target),
            (n_misses + 1) * (score < target),
        )
        if n_misses == 3:
            break
    return total / max(n_hits, 1)


def find_target(problem, limit):
    best = max(run(99, np.inf, limit)[1] for run in (ours(problem), annealer(problem, SETTINGS[-1])))
    return best - 1e-9 * abs(best)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--limit", type=float, default=3, metavar="SECONDS", help="of a run (default: 3)")
    limit = parser.parse_args().limit
    print(f"| Family | edakit ({ek.SIMD_LEVEL}) | dwave-samplers | Ratio |\n|---|---|---|---|")
    for name, make in FAMILIES.items():
        target = find_target(tuning := make(1), limit)
        setting = min(SETTINGS, key=lambda one: time_to_target(annealer(tuning, one), target, limit / 2, 4))
        times = []
        for problem in map(make, range(1000, 1003)):
            target = find_target(problem, limit)
            times.append(
                [time_to_target(run, target, limit) for run in (ours(problem), annealer(problem, setting))]
            )
        mine, other = np.exp(np.log(times).mean(axis=0))
        print(f"| {name} | {show(mine)} | {show(other)} | {other / mine:.1f} |", flush=True)


if __name__ == "__main__":
    main()
