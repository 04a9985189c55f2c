"""Trials, workers and files."""

import tempfile
import time
from functools import partial
from pathlib import Path

import edakit as ek
from edakit.problems import random_ising, random_sat

from .workloads import dense

SEARCHES = {
    "default": (None, partial(random_ising, 12, 3, periodic=True), 80),
    "cube": (ek.Renormalization(), partial(random_ising, 12, 3, periodic=True), 40),
    "grid": (ek.Renormalization(), partial(random_ising, 300, field=0.1), 4),
    "walks": (ek.ParallelWalk(), partial(random_sat, 400, 1900), 120),
    "weighting": (ek.ClauseWeighting(), partial(random_sat, 500, 3000), 200),
    "surveys": (ek.SurveyDecimation(), partial(random_sat, 2000, 8600), 16),
    "tabu": (ek.TabuSearch(rivals=[ek.Renormalization()]), partial(dense, 500), 40),
}


def ten_milliseconds(x):
    end = time.thread_time() + 0.01
    while time.thread_time() < end:
        pass
    return x[::2].sum()


class Workers:
    params = (1, 2)
    param_names = ("workers",)

    def time_trials(self, workers):
        fda = ek.FDA(local_search=ek.KernighanLin())
        ek.experiments.run_trials(
            ek.problems.hoens_ising(15, 1), fda, 200, max_generations=10, workers=workers
        )

    def time_slow_black_box(self, workers):
        ek.solve(
            ek.BlackBox(ten_milliseconds, 200, sense="max"), rng=1, max_evaluations=1000, workers=workers
        )


class Threads:
    params = (tuple(SEARCHES), (1, 2))
    param_names = ("search", "workers")

    def setup(self, search, workers):
        self.algorithm, make, self.last = SEARCHES[search]
        self.problem = make(rng=1000)

    def time_search(self, search, workers):
        ek.solve(self.problem, self.algorithm, rng=1, max_generations=self.last, workers=workers)


class Files:
    params = (1000, 10_000)
    param_names = ("n",)

    def setup(self, n):
        self.problem, self.umda = ek.problems.deceptive(n, 5), ek.UMDA(population_size=2000)
        self.result = ek.solve(self.problem, self.umda, rng=1, max_generations=3)

    def time_save_and_load(self, n):
        with tempfile.TemporaryDirectory() as folder:
            self.result.save(Path(folder) / "run")
            ek.Result.load(Path(folder) / "run")

    def time_checkpointed_run(self, n):
        with tempfile.TemporaryDirectory() as folder:
            ek.solve(self.problem, self.umda, rng=1, max_generations=300, checkpoint=Path(folder) / "run")
