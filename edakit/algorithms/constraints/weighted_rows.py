"""All constraints as rows, and the objective apart from them, as the weighting search reads them."""

from dataclasses import replace

import numpy as np

from edakit.algorithms.climbing.landscape import arrange
from edakit.algorithms.constraints.linearisation import forbidden_cubes
from edakit.base import halt, memory
from edakit.base.ragged import group
from edakit.problems import AdditiveFunction
from edakit.problems.linear_rows import Block, LinearRows
from edakit.problems.penalties import tamed

_NO_LIMIT = 2**62  # beyond any activity, even with a coefficient added
_ITEM_BYTES = 64
_ITEM_WORK = 4  # nanoseconds for working out the activities and the reliefs


class WeightedRows:
    """The `rows` that can be both kept and broken, with the hard clauses or forbidden cells of the `problem`.

    Attributes
    ----------
    reaches, steps : ndarray
        The largest coefficient of each row, and one over the mean: its first weight.
    columns, column_rows : Ragged and ndarray
        The items of each variable, and the row of each of those.
    usual_gain : float
        The mean size of a term of the objective, in the integers of the `landscape`.
    """

    def __init__(self, problem: AdditiveFunction, rows: LinearRows) -> None:
        terms = problem.terms
        if problem.forbidden is not None:
            rows = rows.followed_by(_forbidding_rows(problem))
            best = terms.highest.repeat(np.diff(terms.score_starts))
            terms = replace(terms, scores=np.where(problem.forbidden, best, terms.scores))
        memory.require(_ITEM_BYTES * (len(rows.coefficients) + len(rows)), "weighting the rows", "use fewer")
        self.space, self.n = problem.space, problem.n
        self.landscape = arrange(tamed(terms))
        self.is_linear = len(terms.size_counts) <= 2
        halt.check()

        least, most = rows.extremes(problem.states)
        can_break, can_hold = (
            (rows.lows > least) | (rows.highs < most),
            (rows.lows <= most) & (rows.highs >= least),
        )
        matters = can_break & can_hold
        self.variables = rows.variables.take(np.flatnonzero(matters))
        self.coefficients = rows.coefficients[matters.repeat(rows.variables.lengths)]
        self.lows = np.where(rows.lows > least, rows.lows, -_NO_LIMIT)[matters]
        self.highs = np.where(rows.highs < most, rows.highs, _NO_LIMIT)[matters]
        sizes = np.abs(self.coefficients)
        self.reaches = self.variables.reduce(np.maximum, sizes, 0)
        self.steps = self.variables.lengths / self.variables.reduce(np.add, sizes, 0)
        halt.check()

        self.columns = group(self.variables.items, self.n)
        self.column_rows = self.variables.row_of_items().astype(np.int32)[self.columns.items]
        sizes = np.abs(np.concatenate([self.landscape.scores, self.landscape.values]).astype(np.float64))
        self.usual_gain = float(sizes[sizes > 0].mean()) if sizes.any() else 1.0
        self.n_pairs = len(terms.scopes) + len(self.coefficients) // 4
        self.pass_work = _ITEM_WORK * (
            len(self.coefficients) + len(terms.scopes.items) + len(self.lows) + self.n
        )


def _forbidding_rows(problem: AdditiveFunction) -> LinearRows:
    """Return a row for each forbidden cell: at least one of its bits must differ."""
    scopes, bits, _ = forbidden_cubes(problem.violations)
    order = np.argsort(scopes.keys())
    bits = bits[order].astype(np.int64)
    lows, highs = 1 - scopes.reduce(np.add, bits, 0), np.full(len(scopes), np.inf)
    block = Block("the hard clauses", len(scopes))
    return LinearRows.of(block, scopes.ascending(), 1 - 2 * bits, lows, highs, problem.states)
