"""Trials, workers and files."""

import tempfile
import time
from pathlib import Path

import edakit as ek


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
