"""An additive problem as OPB, LP and MPS state one: a polynomial, and rows with one bound each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from edakit.base import memory
from edakit.base.ragged import Ragged
from edakit.base.types import Numbers
from edakit.io.program import Products
from edakit.io.tokens import FormatError
from edakit.problems import AdditiveFunction
from edakit.problems.linear_rows import LinearRows, tolerance
from edakit.problems.pairs import Pairs
from edakit.problems.terms import Kind, Terms

_ITEM_BYTES = 200  # as Python's numbers and text
_BOUND_DIGITS = 13  # of a row of floats: fewer than survive its conversion, and far more than its tolerance


class Row(NamedTuple):
    """``sum(coefficients * x[variables]) relation bound``, with at least one term."""

    name: str
    variables: list[int]
    coefficients: list[float]
    relation: str
    bound: float


@dataclass(frozen=True, eq=False)
class Statement:
    """The value is ``offset + linear @ x`` plus the `products`, in which only three or more have negations.

    Hard clauses, forbidden cells and fixed variables are `rows` too.
    """

    offset: float
    linear: Numbers
    products: Products
    rows: list[Row]

    @classmethod
    def of(cls, problem: AdditiveFunction) -> Self:
        """Restate a problem on bits."""
        if not problem.space.is_bits:
            variable = int(np.argmax(problem.states != 2))
            raise FormatError(f"it is for bits, but variable {variable} is none")
        if problem.is_rounded:
            raise FormatError("its weights add up to more than 64 bits; use 'wcnf'")
        terms = problem.terms
        n_items = len(terms.scopes.items) + (0 if problem.rows is None else len(problem.rows.coefficients))
        memory.require(_ITEM_BYTES * (n_items + problem.n), "writing the problem", "choose a smaller one")
        rows = [] if problem.rows is None else list(_linear_rows(problem.rows))
        if problem.forbidden is not None:
            terms = replace(terms, scores=np.where(problem.forbidden, 0, terms.scores))
            rows += _clauses(_products(problem.violations, 0)[1].literals)
        if problem.fixed is not None:
            states = enumerate(problem.fixed.tolist())
            rows += (Row(f"fixed{bit}", [bit], [1], "=", state) for bit, state in states if state >= 0)
        pairs = Pairs.of(terms)
        ends, couplings = _summed(pairs)
        constant, longer = _products(terms, 3)
        literals = Ragged.from_lengths(np.full(len(ends), 2), ends.ravel() + 1).followed_by(longer.literals)
        coefficients = problem.signed(np.concatenate([couplings, longer.coefficients]))
        offset = problem.signed(pairs.constant + constant)
        return cls(offset, problem.signed(pairs.fields), Products(coefficients, literals), rows)


def _summed(pairs: Pairs) -> tuple[Numbers, Numbers]:
    """Return each coupled pair once, with the smaller variable first."""
    ends = np.sort(pairs.ends).astype(np.int64)
    keys, places = np.unique(ends[:, 0] * pairs.n + ends[:, 1], return_inverse=True)
    sums = np.zeros(len(keys), pairs.couplings.dtype)
    np.add.at(sums, places, pairs.couplings)
    return np.column_stack(divmod(keys[sums != 0], pairs.n)), sums[sums != 0]


def _products(terms: Terms, least_size: int) -> tuple[float, Products]:
    """Return the sum of the terms with at least so many variables, as a constant and products."""
    is_chosen = terms.scopes.lengths >= least_size
    if terms.kind == Kind.MATCH:
        otherwise, if_equal = terms.scores.reshape(-1, 2).T
        # A term without variables matches, whatever it would score otherwise.
        otherwise = np.where(is_chosen & (terms.scopes.lengths > 0), otherwise, 0)
        chosen = np.flatnonzero(is_chosen & (if_equal != otherwise))
        numbers = terms.scopes.items + 1
        literals = Ragged(terms.scopes.starts, np.where(terms.pattern, numbers, -numbers)).take(chosen)
        return otherwise.sum().item(), Products((if_equal - otherwise)[chosen], literals)
    tables = terms.as_tables()
    owners = np.arange(len(tables.scopes)).repeat(np.diff(tables.score_starts))
    cells = np.flatnonzero(is_chosen[owners] & (tables.scores != 0))
    n_items = int(tables.scopes.lengths[owners[cells]].sum())
    memory.require(_ITEM_BYTES * n_items, "writing a product for each cell", "use the format 'lg'")
    scopes = tables.scopes.take(owners[cells])
    configurations = (cells - tables.score_starts[owners[cells]]).repeat(scopes.lengths)
    is_one = configurations & scopes.strides(tables.space.states) != 0
    literals = Ragged(scopes.starts, np.where(is_one, 1 + scopes.items, -1 - scopes.items))
    return 0, Products(tables.scores[cells], literals)


def _clauses(forbidden: Ragged) -> Iterator[Row]:
    """Yield the row that rules out each product of literals."""
    for number, literals in enumerate(forbidden.tolist()):
        coefficients: list[float] = [-1 if literal > 0 else 1 for literal in literals]
        variables, bound = [abs(literal) - 1 for literal in literals], 1 - coefficients.count(-1)
        yield Row(f"hard{number}", variables or [0], coefficients or [0], ">=", bound)


def _linear_rows(rows: LinearRows) -> Iterator[Row]:
    """Yield the rows in the user's units. A range makes two."""
    names = (
        block.row_names[row] if block.row_names else f"c{number}_{row}"
        for number, block in enumerate(rows.blocks)
        for row in range(block.n_rows)
    )
    items, numbers = rows.variables.items.tolist(), rows.coefficients.tolist()
    columns = rows.lows, rows.highs, *rows.extremes(np.full(rows.n, 2)), rows.exponents
    spans = pairwise(rows.variables.starts.tolist())
    for name, (first, stop), low, high, least, most, exponent in zip(
        names, spans, *(column.tolist() for column in columns), strict=True
    ):
        variables, coefficients = items[first:stop] or [0], numbers[first:stop] or [0]
        has_low, has_high = low > least, high < most
        if exponent:
            coefficients = [math.ldexp(coefficient, -exponent) for coefficient in coefficients]
            largest, smallest = max(map(abs, coefficients)), min(map(abs, coefficients))
            # A bound that no point keeps lies only just out of reach, where the tolerance would reach it.
            low = _stated(math.ldexp(low, -exponent), largest, smallest, 1) + (low > most) * largest
            high = _stated(math.ldexp(high, -exponent), largest, smallest, -1) - (high < least) * largest
            low -= largest * (not has_low)
        if low == high:
            yield Row(name, variables, coefficients, "=", low)
        elif has_low and has_high:
            yield Row(f"{name}_low", variables, coefficients, ">=", low)
            yield Row(f"{name}_high", variables, coefficients, "<=", high)
        elif has_high:
            yield Row(name, variables, coefficients, "<=", high)
        else:
            yield Row(name, variables, coefficients, ">=", low)


def _stated(bound: float, largest: float, smallest: float, inwards: int) -> float:
    """Return the bound of a row of floats without its tolerance, which the reader adds again."""
    scale = max(largest, abs(bound))
    digits = _BOUND_DIGITS - math.ceil(math.log10(scale))
    return round(bound + inwards * float(tolerance(scale, smallest)), digits) + 0.0
