"""Bayesian networks of bits: the one estimator and the one sampler of all factorized models."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from edakit.base import checks, halt, memory
from edakit.base.ragged import Ragged, offsets
from edakit.base.types import Floats, Integers, Numbers, Seed
from edakit.bits import Population
from edakit.bits.population import kernel_seed
from edakit.bits.simd import load_kernels
from edakit.graphs import Factorization

if TYPE_CHECKING:
    from edakit.models import _network
else:
    _network = load_kernels("edakit.models._network")

MAX_FAMILY_SIZE = 30


@dataclass(frozen=True, eq=False, repr=False)
class BayesianNetwork:
    """A distribution in which each bit depends on its parents (thesis 3.2).

    UMDA and FDA leave one in ``Result.model``.
    """

    _families: Ragged  # in the order of sampling: a variable's parents, and then the variable
    _table_starts: Integers
    _p_one: Floats

    def __repr__(self) -> str:
        return f"BayesianNetwork(n={self.n}, {len(self._families.items) - self.n} edges)"

    @classmethod
    def independent(cls, n: int, p_one: float) -> "BayesianNetwork":
        """Return the network in which each bit is 1 with the same probability."""
        steps = np.arange(checks.size("n", n) + 1)
        families = Ragged(steps, steps[:-1].astype(np.int32))
        return cls(families, steps, np.full(n, checks.real("p_one", p_one, 0, 1), np.float64))

    @property
    def n(self) -> int:
        """The number of variables."""
        return len(self._families)

    @property
    def order(self) -> Integers:
        """The variables in the order of sampling."""
        return self._families.items[self._families.starts[1:] - 1].astype(np.int64)

    def parents(self, variable: int) -> tuple[int, ...]:
        """Return the variables on which `variable` depends."""
        node, starts = self._node(variable), self._families.starts
        return tuple(self._families.items[starts[node] : starts[node + 1] - 1].tolist())

    def table(self, variable: int) -> Floats:
        """Return ``p(variable | parents)``, with an axis for each parent and a last for the variable."""
        node = self._node(variable)
        p_one = self._p_one[self._table_starts[node] : self._table_starts[node + 1]]
        return np.column_stack([1 - p_one, p_one]).reshape((2,) * len(p_one).bit_length())

    def sample(self, size: int, rng: Seed = None) -> Integers:
        """Return `size` independent points, one to a row."""
        return self.draw(checks.integer("size", size, 0), checks.generator(rng)).to_array()

    def draw(self, size: int, rng: np.random.Generator) -> Population:
        """Like `sample`, but leave the points packed."""
        points, families = Population.zeros(size, self.n), self._families
        _network.sample(
            families.starts, families.items, self._table_starts, self._p_one, points.words, kernel_seed(rng)
        )
        return points

    def _node(self, variable: int) -> int:
        return int(np.argmax(self.order == checks.integer("variable", variable, 0, self.n - 1)))


class Estimator:
    """Estimates the probabilities of a factorization from weighted points (eq. 4.84).

    Parameters
    ----------
    factorization : Factorization
    prior : float or None
        The count added to each configuration of a set. None stands for eq. 4.85, under which a
        converged population mutates about one bit of each point.
    """

    def __init__(self, factorization: Factorization, prior: float | None) -> None:
        largest = factorization.max_size
        if largest > MAX_FAMILY_SIZE:
            raise memory.TooLargeError(
                f"the factorization has a set of {largest} variables, above the limit of {MAX_FAMILY_SIZE}; "
                "give it a max_size"
            )
        halt.check()
        self._families = factorization.families
        halt.check()
        n_cells = 1 << self._families.lengths - 1
        self._table_starts = offsets(n_cells)
        self._n_counts = 1 << largest
        n_bytes = 16 * int(self._table_starts[-1]) + 8 * self._n_counts
        memory.require(n_bytes, f"a model with sets of {largest} variables", "give it a smaller max_size")
        self._scaled = prior is None
        # A cell of a family stands for several cells of its set, and gets the prior of them all.
        self._priors: Floats = (
            1 / (n_cells * factorization.n)
            if prior is None
            else np.ldexp(float(prior), factorization.n_later())
        )

    def fit(self, points: Population, weights: Numbers) -> BayesianNetwork:
        """Return the network for points that count as often as their `weights`, flags or integers, say."""
        if weights.dtype == bool:
            planes, total = weights[None], np.count_nonzero(weights)
        else:
            planes, total = weights >> np.arange(int(weights.max()).bit_length())[:, None] & 1, weights.sum()
        p_one = np.empty(self._table_starts[-1])
        _network.estimate(
            self._families.starts,
            self._families.items,
            self._table_starts,
            points.words,
            points.mask(planes),
            self._priors * total if self._scaled else self._priors,
            np.empty(self._n_counts, np.int64),
            p_one,
        )
        return BayesianNetwork(self._families, self._table_starts, p_one)
