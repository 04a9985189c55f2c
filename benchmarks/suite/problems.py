"""Reading and evaluating problems."""

import tempfile
from pathlib import Path

import numpy as np

import edakit as ek

from .workloads import KINDS, problem_of, write_cnf


class ReadCnf:
    params = (10_000, 1_000_000)
    param_names = ("clauses",)

    def setup(self, n_clauses):
        self.folder = tempfile.TemporaryDirectory()
        self.path = write_cnf(
            ek.problems.random_sat(n_clauses // 4, n_clauses, rng=1000), Path(self.folder.name)
        )

    def teardown(self, n_clauses):
        self.folder.cleanup()

    def time_read(self, n_clauses):
        ek.read(self.path)


class Evaluate:
    params = (KINDS, (400, 10_000))
    param_names = ("kind", "n")

    def setup(self, kind, n):
        self.problem = problem_of(kind, n)
        self.points = np.random.default_rng(0).integers(2, size=(1000, n))

    def time_thousand_points(self, kind, n):
        self.problem.evaluate(self.points)
