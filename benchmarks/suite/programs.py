"""Models with constraints, to and from files and dimod."""

import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint

import edakit as ek
from edakit import interop

ROW_LENGTH = 100
SIZES = 10_000, 1_000_000


def packing(n_items):
    """Return knapsack rows with about so many non-zeros, and ten for each bit."""
    rng, n, n_rows = np.random.default_rng(1000), n_items // 10, n_items // ROW_LENGTH
    places = np.arange(n_rows).repeat(ROW_LENGTH), rng.integers(n, size=n_items)
    matrix = sparse.csr_array((rng.integers(1, 100, n_items), places), (n_rows, n))
    return ek.Linear(rng.integers(1, 100, n), sense="max").subject_to(LinearConstraint(matrix, ub=1000))


class ProgramFiles:
    params = (("opb", "lp", "mps"), SIZES)
    param_names = ("format", "non-zeros")

    def setup(self, format, n_items):
        self.problem, self.folder = packing(n_items), tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name) / f"model.{format}"
        ek.write(self.problem, self.path)

    def teardown(self, format, n_items):
        self.folder.cleanup()

    def time_read(self, format, n_items):
        ek.read(self.path)

    def time_write(self, format, n_items):
        ek.write(self.problem, self.path)


class ConstrainedModel:
    params = (SIZES,)
    param_names = ("non-zeros",)

    def setup(self, n_items):
        import dimod

        problem, self.cqm = packing(n_items), dimod.ConstrainedQuadraticModel()
        self.cqm.add_variables("BINARY", problem.n)
        self.cqm.set_objective(enumerate((-problem.coefficients).tolist()))
        matrix = problem.rows.matrix
        for row in range(matrix.shape[0]):
            own = slice(*matrix.indptr[row : row + 2])
            terms = zip(matrix.indices[own].tolist(), matrix.data[own].tolist(), strict=True)
            self.cqm.add_constraint_from_iterable(terms, "<=", 1000, label=row)

    def time_from_dimod(self, n_items):
        interop.from_dimod(self.cqm)
