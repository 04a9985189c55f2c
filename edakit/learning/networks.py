"""Bayesian networks of least description length (thesis 7.1)."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from edakit.base import checks, memory
from edakit.base.labels import position_sets
from edakit.base.ragged import Ragged, Rows
from edakit.base.types import Floats, Indices, Words
from edakit.bits import Population
from edakit.bits.simd import load_kernels
from edakit.graphs import Factorization
from edakit.graphs.undirected import Graph
from edakit.learning.sample import as_sample
from edakit.models import BayesianNetwork
from edakit.models.estimation import Estimator
from edakit.models.information import x_log_x
from edakit.models.matching import matched

if TYPE_CHECKING:
    from edakit.learning import _greedy
else:
    _greedy = load_kernels("edakit.learning._greedy")

_UNIT = 2**24  # of the kernel's integer scores, in a nat
_MAX_PARENTS = 20
_MAX_PASSES = 20
_REVERSAL_LOSS = 16  # in units of log(m); trying worse reversals finds little for its time


class LearnedNetwork(BayesianNetwork):
    """A `BayesianNetwork` that knows how it was found. Logarithms are natural.

    Attributes
    ----------
    trajectory : ndarray of shape (moves + 1, 2)
        The complexity ``log(m) * sum(2**parents)`` and the log-likelihood of the ``m`` points, at the
        start and after each move (Fig. 7.1).
    description_length : float
        The penalty times the last complexity, less the last log-likelihood (eq. 7.42).
    """

    trajectory: Floats
    description_length: float

    def _contents(self) -> dict[str, Any]:
        return super()._contents() | {
            "trajectory": self.trajectory,
            "description_length": self.description_length,
        }

    @classmethod
    def _from_contents(cls, **contents: Any) -> Self:
        network = super()._from_contents(**contents)
        network.trajectory, network.description_length = (
            contents["trajectory"],
            contents["description_length"],
        )
        return network


def learn_network(
    points: ArrayLike,
    *,
    penalty: float = 0.5,
    max_parents: int = 8,
    moves: Literal["add", "all"] = "all",
    start: BayesianNetwork | None = None,
    within: Rows | Iterable[Iterable[Hashable]] | None = None,
    prior: float = 0,
) -> LearnedNetwork:
    """Search greedily for the network of bits with the least description length (eq. 7.42).

    Parameters
    ----------
    points : array_like or pandas.DataFrame of shape (m, n)
    penalty : float, default 0.5
        Alpha, the weight of the complexity. 0.5 is the BIC, and 0 the likelihood alone.
    max_parents : int, default 8
    moves : {"all", "add"}, default "all"
        Whether edges may also be removed and reversed (thesis 9.2), or only added (Alg. 7.1).
    start : BayesianNetwork, optional
        The edges to begin with. Its labels are matched with a frame's columns.
    within : list of lists of int, optional
        Only variables that share one of these sets may be joined. Give the pairs of a known
        dependency graph, or a problem's ``scopes``. A frame's columns may be given by name.
    prior : float, default 0
        The count added to each cell of the tables, once the structure is found.

    Examples
    --------
    >>> import edakit as ek
    >>> truth = ek.BayesianNetwork([[], [], [0, 1]], [[0.5, 0.5]] * 2 + [[[[1, 0]] * 2, [[1, 0], [0, 1]]]])
    >>> ek.learning.learn_network(truth.sample(1000, rng=1)).edges
    [(0, 2), (1, 2)]
    """
    sample, labels, state_names = as_sample(points)
    options = NetworkSearch(penalty=penalty, max_parents=max_parents, moves=moves)
    if start is not None:
        checks.instance("start", start, BayesianNetwork, "a BayesianNetwork")
        if start.n == sample.n:
            start = matched("start", start, labels, None)
    allowed = None
    if within is not None:
        sets = Ragged.index_sets("within", position_sets("within", within, labels), sample.n)[0]
        allowed = Graph.of_sets(sets, sample.n)
    network = options.learn(sample, checks.real("prior", prior, 0, 1e100), start, allowed)
    network.labels, network.state_names = labels, state_names
    return network


@dataclass(frozen=True, kw_only=True)
class NetworkSearch:
    """`learn_network` explains the options."""

    penalty: float = 0.5
    max_parents: int = 8
    moves: Literal["add", "all"] = "all"

    def __post_init__(self) -> None:
        checks.real("penalty", self.penalty, 0, 1000)
        checks.integer("max_parents", self.max_parents, 0, _MAX_PARENTS)
        checks.choice("moves", self.moves, ("add", "all"))

    def learn(
        self, sample: Population, prior: float | None, start: BayesianNetwork | None, allowed: Graph | None
    ) -> LearnedNetwork:
        """Return the network of a packed sample."""
        require_memory(sample.n, allowed)
        log_size = x_log_x(sample.size)[-1] / sample.size
        cost, (parents, n_parents) = (
            round(self.penalty * log_size * _UNIT),
            self._start(sample.n, start, allowed),
        )
        search = _greedy.Search(
            sample.words,
            _blocks(sample) if allowed is None else sample.words[0],
            np.rint(x_log_x(sample.size) * _UNIT).astype(np.int64),
            None if allowed is None else allowed.neighbours,
            cost,
            parents,
            n_parents,
            self.moves == "all",
        )
        search.climb()
        for _ in range(_MAX_PASSES if self.moves == "all" else 0):
            if not search.reverse_edges(int(_REVERSAL_LOSS * log_size * _UNIT)):
                break
        order = search.ordered()
        parents[np.arange(sample.n), n_parents] = np.arange(sample.n)
        sizes = n_parents[order] + 1
        families = Ragged.from_lengths(sizes, parents[order][np.arange(parents.shape[1]) < sizes[:, None]])
        estimator = Estimator(Factorization.from_flat(families, sample.n), prior)
        network = LearnedNetwork.from_flat(*estimator.flat_network(sample, np.ones(sample.size, bool)))
        network.trajectory = np.array(search.trajectory) * [log_size, 1 / _UNIT]
        network.description_length = float(
            self.penalty * network.trajectory[-1, 0] - network.trajectory[-1, 1]
        )
        return network

    def _start(self, n: int, start: BayesianNetwork | None, allowed: Graph | None) -> tuple[Indices, Indices]:
        """Return each variable's parents, with room for itself, and their number."""
        parents, n_parents = np.zeros((n, self.max_parents + 1), np.int32), np.zeros(n, np.int32)
        if start is None:
            return parents, n_parents
        if start.n != n:
            raise ValueError(f"start has {start.n} variables, but the points {n}")
        families, order = start.families, start.order
        n_parents[order], children = families.lengths - 1, np.repeat(order, families.lengths)
        if n_parents.max() > self.max_parents:
            raise ValueError(f"start gives variable {n_parents.argmax()} more parents than max_parents")
        if allowed is not None:
            outside = ~np.isin(children << 32 | families.items, allowed.neighbours.keys()) & (
                children != families.items
            )
            if outside.any():
                edge = families.items[outside.argmax()].item(), children[outside.argmax()].item()
                raise ValueError(f"start has the edge {edge}, which lies in no set of within")
        parents[children, families.positions()] = families.items
        return parents, n_parents


def require_memory(n: int, allowed: Graph | None) -> None:
    """Refuse more pairs of variables than there is room to keep gains for."""
    n_pairs = n * n if allowed is None else 2 * len(allowed.pairs)
    memory.require(
        9 * n_pairs + 200 * n, f"learning a network of {n} variables", "keep it within fewer pairs"
    )


def _blocks(sample: Population) -> Words:
    """Return the points by row, 256 variables at a time, each time with a row of zeros."""
    rows, n_blocks = sample.rows(), math.ceil(sample.n / 256)
    padded = np.zeros((sample.size + 1, 4 * n_blocks), np.uint64)
    padded[:-1, : rows.shape[1]] = rows
    blocks = memory.aligned_empty(padded.size, np.uint64)
    blocks.reshape(n_blocks, -1, 4)[:] = padded.reshape(-1, n_blocks, 4).swapaxes(0, 1)
    return blocks
