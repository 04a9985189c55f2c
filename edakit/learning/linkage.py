"""The linkage tree: nested clusters of variables that vary together (Thierens 2010)."""

import numpy as np

from edakit.base import memory
from edakit.base.types import Words
from edakit.bits import Population
from edakit.bits.rows import n_words
from edakit.learning import _linkage

_MAX_VARIABLES = 4096  # in one tree, which takes the square of this in time and memory
_MAX_BITS = 2**28  # of its leaves


def linkage_clusters(points: Population, rng: np.random.Generator) -> Words:
    """Return the clusters as packed rows with a bit for each member, the smallest first.

    Left out are constant variables, and the parts of a cluster whose members determine each other.
    Of very many variables, a random stretch is taken.
    """
    ones = points.count_ones()
    variables = np.flatnonzero((ones > 0) & (ones < points.size))
    most = min(_MAX_VARIABLES, _MAX_BITS // points.n)
    if len(variables) > most:
        variables = np.roll(variables, rng.integers(len(variables)))[:most]
    if not len(variables):
        return np.zeros((0, n_words(points.n)), np.uint64)
    variables = rng.permutation(variables)
    memory.require(len(variables) * (4 * len(variables) + points.n), "a linkage tree", "use UMDA")
    columns = points.words[variables] & points.mask(np.ones(points.size, bool))
    pairs, heights = _linkage.agglomerate(_linkage.distances(columns, points.size))
    clusters = _linkage.branches(pairs, heights, variables, n_words(points.n))
    sizes = np.bitwise_count(clusters).sum(axis=1)
    return clusters[np.argsort(sizes + rng.random(len(sizes)), kind="stable")]
