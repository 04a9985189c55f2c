"""Undirected graphs from tests of independence (Santana et al., Alg. 3)."""

import math
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from edakit.base import checks, memory
from edakit.bits import Population
from edakit.bits.simd import load_kernels
from edakit.graphs.undirected import Graph
from edakit.learning.sample import as_sample
from edakit.models.information import x_log_x

if TYPE_CHECKING:
    from edakit.learning import _independence
else:
    _independence = load_kernels("edakit.learning._independence")

Test: TypeAlias = Literal["conditional", "smoothed", "pearson"]


def independence_graph(points: ArrayLike, *, alpha: float = 0.92, test: Test = "conditional") -> Graph:
    """Join the bits that a test finds dependent. The weight of an edge is its statistic.

    Parameters
    ----------
    points : array_like or pandas.DataFrame of shape (m, n)
    alpha : float, default 0.92
        The confidence: a statistic must be above this quantile of chi-square. Larger gives fewer edges.
    test : {"conditional", "smoothed", "pearson"}, default "conditional"
        "smoothed" is the first author's program: G-tests on the pair alone and given each third variable,
        with 1 added to each cell. That joins bits which are nearly constant, so "conditional" also tests
        the pair's plain counts. "pearson" is the paper's text: Pearson's test on the pair alone.

    Examples
    --------
    >>> import edakit as ek
    >>> copy = [[0.9, 0.1], [0.1, 0.9]]
    >>> points = ek.BayesianNetwork([[], [0], [1]], [[0.5, 0.5], copy, copy]).sample(1000, rng=1)
    >>> ek.learning.independence_graph(points).edges
    [(0, 1), (1, 2)]
    """
    check_test(alpha, test)
    sample, labels, _ = as_sample(points)
    graph = find_dependencies(sample, alpha, test)
    graph.labels = labels
    return graph


def check_test(alpha: float, test: Test) -> None:
    """Check the arguments of `independence_graph`."""
    if not 0 < checks.real("alpha", alpha) < 1 - 1e-15:
        raise ValueError(f"alpha must be above 0 and below 1, not {alpha}")
    checks.choice("test", test, ("conditional", "smoothed", "pearson"))


def require_memory(n: int) -> None:
    """Refuse more pairs of variables than there is room for. All of them may become edges."""
    memory.require(40 * n * n, f"testing the pairs of {n} variables", "use fewer")


def find_dependencies(sample: Population, alpha: float, test: Test) -> Graph:
    """Return the `independence_graph` of a packed sample."""
    from statistics import NormalDist  # slow to import

    require_memory(sample.n)
    one_degree, two_degrees = NormalDist().inv_cdf((1 + alpha) / 2) ** 2, -2 * math.log1p(-alpha)
    both, weights = _independence.count_pairs(sample.words), np.zeros((sample.n, sample.n))
    if test == "pearson":
        _independence.pearson(both, sample.size, one_degree, weights)
    else:
        table = x_log_x(sample.size + 4)
        _independence.conditional(
            sample.words, both, sample.size, table, one_degree, two_degrees, test == "conditional", weights
        )
    places = (weights.ravel() > 0).nonzero()[0]
    pairs = np.empty((len(places), 2), np.int32)
    pairs[:, 0], pairs[:, 1] = np.divmod(places, sample.n)
    return Graph.from_flat(sample.n, pairs, weights.ravel()[places])
