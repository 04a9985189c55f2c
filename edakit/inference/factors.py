"""Where the tables and the messages of a junction tree lie in memory."""

from dataclasses import dataclass

import numpy as np

from edakit.base.ragged import Ragged, group, offsets
from edakit.base.types import Integers
from edakit.graphs.triangulation import Triangulation
from edakit.inference import _decode


@dataclass(frozen=True, eq=False)
class Factors:
    """The terms, and after them each node's message to its parent. Variables are named by their nodes.

    A factor's entry for the point ``x`` lies at ``sum(x[scope] * strides)`` from its beginning. That of
    a term is its origin, which takes the evidence into account. That of a message is its place: either
    among all messages, or in a smaller array whose rooms are reused.
    """

    states: Integers
    n_terms: int
    scopes: Ragged
    strides: Integers
    origins: Integers
    buckets: Ragged  # the factors that each node adds up; and then those without a variable
    kept_places: Integers  # the last item is the total, as in the next
    reused_places: Integers


def arrange(tree: Triangulation, strides: Integers, origins: Integers) -> Factors:
    """Lay out the messages of a tree, given the terms' strides and origins."""
    n, sizes = len(tree.order), tree.separator_cells.astype(np.int64)
    owners = np.concatenate([tree.scopes.reduce(np.minimum, tree.scopes.items, n), tree.parents])
    return Factors(
        tree.states,
        len(tree.scopes),
        tree.scopes.followed_by(tree.separators),
        np.concatenate([strides, tree.separators.strides(tree.states)]),
        origins,
        group(owners, n + 1),
        offsets(sizes),
        _decode.reuse_places(sizes, tree.children),
    )
