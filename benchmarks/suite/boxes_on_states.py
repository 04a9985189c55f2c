"""The default on black boxes whose variables have states or names."""

import numpy as np

import edakit as ek


class HiddenTraps:
    """Shuffled traps of three variables with four states."""

    params = (60, 600)
    param_names = ("n",)

    def setup(self, n):
        totals = np.indices((4, 4, 4)).sum(axis=0)
        scopes = np.random.default_rng(0).permutation(n).reshape(-1, 3)
        tables = [np.where(totals == 9, 9, 8 - totals)] * len(scopes)
        self.box = ek.AdditiveFunction(scopes, tables, sense="max").as_black_box()

    def time_default(self, n):
        ek.solve(self.box, rng=1)

    def peakmem_default(self, n):
        ek.solve(self.box, rng=1)

    def track_evaluations(self, n):
        return ek.solve(self.box, rng=1).nfev

    def time_pyramid(self, n):
        ek.solve(self.box, ek.Pyramid(), rng=1, max_evaluations=10_000)


class NamedRanges:
    """A valley across ranges of 1,000 values, through the dict of a named space."""

    params = (10, 100)
    param_names = ("n",)

    def setup(self, n):
        centre = np.random.default_rng(0).integers(1000, size=n)

        def loss(parameters):
            offsets = np.fromiter(parameters.values(), int) - centre
            return offsets @ offsets + offsets.sum() ** 2

        self.box = ek.BlackBox(loss, space={f"x{i}": range(1000) for i in range(n)}, sense="min")

    def time_default(self, n):
        ek.solve(self.box, rng=1, max_evaluations=100 * n)

    def track_value(self, n):
        return ek.solve(self.box, rng=1, max_evaluations=100 * n).fun
