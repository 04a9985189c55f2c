"""A problem on bits from sums of products, which is how modelling formats state one."""

from typing import NamedTuple

import numpy as np

from edakit.base import memory
from edakit.base.labels import Labels
from edakit.base.ragged import Ragged
from edakit.base.types import Bits, Integers, Numbers, Sense
from edakit.problems import AdditiveFunction
from edakit.problems.constraints import from_matrix
from edakit.problems.linear_rows import Block, LinearRows
from edakit.problems.maxsat import _simplify
from edakit.problems.problem import Problem
from edakit.problems.terms import Kind, check_total, magnitude

BIT_BYTES = 250  # at the peak of making a problem, with the bit's label
_ROW_LIMIT = 2.0**60  # as in `LinearRows`
UNBOUNDED = 2**62  # an integer bound that no row can reach, and to which a row's constant can be added


class Products(NamedTuple):
    """Each term is a coefficient times literals: ``k`` for ``x[k - 1]``, and ``-k`` for its negation."""

    coefficients: Numbers
    literals: Ragged


class Constraints(NamedTuple):
    """``lows[r] <= (the sum of the terms whose owner is r) <= highs[r]``."""

    terms: Products
    owners: Integers
    lows: Numbers
    highs: Numbers
    names: tuple[str, ...]


class Program(AdditiveFunction):
    """A polynomial of bits under constraints, as `read` makes it of a model.

    Each different product in the constraints gets a bit of its own, after those of the model's variables.
    Rows tie it to its factors, so a feasible point of the model is exactly one feasible point here. The
    objective never depends on these bits.
    """

    def __init__(self, labels: Labels, sense: Sense, objective: Products, constraints: Constraints) -> None:
        n_own = len(labels)
        terms = _Monomials.of(constraints.terms, n_own)
        owners = constraints.owners[terms.kept]
        _require_small_rows(terms.coefficients, owners, constraints.names)
        is_product = terms.scopes.lengths > 1
        products, numbers = _distinct(terms.signed().take(np.flatnonzero(is_product)))
        Problem.__init__(self, n_own + len(products), sense)
        memory.require(BIT_BYTES * self.n, "building the problem", "choose a smaller one")
        product_labels = _product_labels(products, labels)
        self._products = products
        self._define_objective(_Monomials.of(objective, n_own), labels + product_labels)
        if len(constraints.names):
            literals = terms.first_literals()
            literals[is_product] = n_own + 1 + numbers
            self._add_constraint(self._rows(constraints, owners, terms.coefficients, literals))
        if len(products):
            self._add_constraint(self._defining_rows(product_labels))

    def _define_objective(self, terms: "_Monomials", labels: Labels) -> None:
        """Add up equal products, and give each bit one term of its own."""
        check_total("coefficients of the objective", magnitude(terms.coefficients))
        is_product, dtype = terms.scopes.lengths > 1, terms.coefficients.dtype
        products, numbers = _distinct(terms.signed().take(np.flatnonzero(is_product)))
        literals, coefficients = terms.first_literals()[~is_product], terms.coefficients[~is_product]
        values = np.zeros((len(products) + self.n, 2), dtype)
        np.add.at(values[:, 1], numbers, terms.coefficients[is_product])
        places = len(products) + np.abs(literals[literals != 0]) - 1
        np.add.at(values[:, 1], places, (np.sign(literals) * coefficients)[literals != 0])
        offset = coefficients[literals <= 0].sum().item()
        scopes = Ragged(products.starts, np.abs(products.items) - 1).followed_by(Ragged.singles(self.n))
        pattern = np.concatenate([products.items > 0, np.ones(self.n, bool)]).astype(np.uint8)
        name = "coefficients of the objective"
        self._define(name, Kind.MATCH, scopes, values, offset, labels, pattern=pattern)

    def _rows(
        self, constraints: Constraints, owners: Integers, coefficients: Numbers, literals: Integers
    ) -> LinearRows:
        """Return rows whose terms have one literal each, or 0 for a constant."""
        from scipy.sparse import coo_array

        n_rows, varies = len(constraints.names), literals != 0
        constants = np.zeros(n_rows, coefficients.dtype)
        np.add.at(constants, owners[literals <= 0], coefficients[literals <= 0])
        places = owners[varies], np.abs(literals[varies]) - 1
        matrix = coo_array(((np.sign(literals) * coefficients)[varies], places), (n_rows, self.n))
        lows, highs = constraints.lows - constants, constraints.highs - constants
        return from_matrix(Block("the model", n_rows, constraints.names), matrix, lows, highs, self.states)

    def _defining_rows(self, labels: tuple[str, ...]) -> LinearRows:
        """Return ``factor - product >= 0`` for each factor, and ``product - sum(factors) >= 1 - k``."""
        products = self._products
        n_factors, product_of = len(products.items), products.row_of_items()
        bits = self.n - len(products) + 1 + np.arange(len(products))
        factor_rows, product_rows = np.arange(n_factors), n_factors + np.arange(len(products))
        owners = np.concatenate([factor_rows, factor_rows, product_rows, product_rows[product_of]])
        literals = np.concatenate([products.items, bits[product_of], bits, products.items])
        coefficients = np.repeat([1, -1, 1, -1], [n_factors, n_factors, len(products), n_factors])
        lows = np.concatenate([np.zeros(n_factors, np.int64), 1 - products.lengths])
        own_names = [f"the definition of {label}" for label in labels]
        names = (*map(own_names.__getitem__, product_of.tolist()), *own_names)
        terms = Products(coefficients, Ragged.singles(0))
        rows = Constraints(terms, owners, lows, np.full(len(lows), UNBOUNDED), names)
        return self._rows(rows, owners, coefficients, literals)


class _Monomials(NamedTuple):
    """Products in which no bit occurs twice. Those that are always 0 are not `kept`."""

    coefficients: Numbers
    scopes: Ragged
    is_negated: Bits
    kept: Numbers

    @classmethod
    def of(cls, terms: Products, n: int) -> "_Monomials":
        scopes, is_negated, kept = _simplify(terms.literals, n)
        return cls(terms.coefficients[kept], scopes, is_negated, kept)

    def signed(self) -> Ragged:
        """Return the literals of each, in the order of their bits."""
        numbers = self.scopes.items + 1
        return Ragged(self.scopes.starts, np.where(self.is_negated, -numbers, numbers))

    def first_literals(self) -> Integers:
        """Return the first literal of each, or 0 for a constant."""
        firsts = np.append(self.signed().items, 0)[self.scopes.starts[:-1]]
        return np.where(self.scopes.lengths > 0, firsts, 0).astype(np.int64)


def _distinct(rows: Ragged) -> tuple[Ragged, Integers]:
    """Return the different rows, and the place of each row among them."""
    numbers, firsts = rows.kinds()
    return rows.take(firsts), numbers.astype(np.int64)


def _product_labels(products: Ragged, labels: Labels) -> tuple[str, ...]:
    """Return names such as ``x1*~x4``, which differ from all `labels` and from each other."""
    taken, names = set(labels) if len(products) else set(), []
    for literals in products.tolist():
        name = "*".join(f"{'~' * (literal < 0)}{labels[abs(literal) - 1]}" for literal in literals)
        while name in taken:
            name += "'"
        taken.add(name)
        names.append(name)
    return tuple(names)


def _require_small_rows(coefficients: Numbers, owners: Integers, names: tuple[str, ...]) -> None:
    """Refuse a row of integers whose sum could overflow."""
    if coefficients.dtype == np.int64:
        totals = np.bincount(owners, np.abs(coefficients.astype(np.float64)), len(names))
        if (totals >= _ROW_LIMIT).any():
            name = names[totals.argmax()]
            raise OverflowError(f"the coefficients of {name} add up to more than 60 bits; scale them down")
