"""Functions of whether pairs of variables agree: Potts models and graph colouring."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edakit.base import checks, memory
from edakit.base.labels import Labels, axis_labels, is_frame, variable_order
from edakit.base.types import Numbers
from edakit.bits import Space
from edakit.problems import triangles
from edakit.problems.additive import AdditiveFunction
from edakit.problems.labelled import graph_setting, read_matrix
from edakit.problems.matrices import Entries
from edakit.problems.problem import Problem
from edakit.problems.quadratic import fix_nodes, lay_out
from edakit.problems.terms import Kind


class Potts(AdditiveFunction):
    """Minimise the energy ``-sum(J[i, j] * (x[i] == x[j])) - sum(h[i, x[i]])``.

    A coupling takes the same memory and time with any number of states.

    Parameters
    ----------
    couplings : array_like, sparse matrix, dict, pandas.DataFrame or networkx.Graph
        J, as in `Ising`. Each pair counts once.
    states : int
        The number of states of every site.
    field : array_like of shape (states,) or (n, states), optional
        h, for all sites or for each. The index of a frame is matched with the labels.
    n, offset, labels, weight
        As in `Ising`.

    Examples
    --------
    Three sites that all repel each other need three states:

    >>> import edakit as ek
    >>> triangle = {(0, 1): -1, (1, 2): -1, (0, 2): -1}
    >>> ek.solve(ek.Potts(triangle, 2), rng=1).fun, ek.solve(ek.Potts(triangle, 3), rng=1).fun
    (1, 0)
    """

    def __init__(
        self,
        couplings: Any,
        states: int,
        field: ArrayLike | None = None,
        *,
        n: int | None = None,
        offset: float | None = None,
        labels: Iterable[Hashable] | None = None,
        weight: Hashable = "weight",
    ) -> None:
        states, offset = checks.integer("states", states, 1), graph_setting(couplings, "offset", offset, 0)
        min_n = len(field) if field is not None and np.ndim(field) == 2 else 1  # type: ignore[arg-type]
        matrix = read_matrix("couplings", couplings, n, labels, weight, min_n=min_n)
        Problem.__init__(self, matrix.n, "min")
        self.space = Space.checked(states, self.n)
        singles = _field_entries(field, self.n, states, matrix.labels)
        pairs = triangles.counted_once("couplings", matrix)
        scopes, values = lay_out(pairs, singles, offset)
        np.subtract(0, values, out=values)
        if self.space.is_bits:  # then the searches for bits apply
            # Two bits agree where their parity is even, and so does a single bit with the state 0.
            is_even = np.concatenate([np.ones(pairs.n_pairs, bool), singles.columns == 0])
            values[is_even] = values[is_even, ::-1]
            self._define("couplings", Kind.PARITY, scopes, values, offset, matrix.labels)
            self.symmetric = not len(singles.rows)
        else:
            pattern = np.concatenate([np.zeros(2 * pairs.n_pairs, np.int32), singles.columns], dtype=np.int32)
            self._define("couplings", Kind.EQUAL, scopes, values, offset, matrix.labels, pattern=pattern)
        fix_nodes(self, couplings)


def _field_entries(field: Any, n: int, states: int, labels: Labels | None) -> Entries:
    """Return the site, the state and the value of each entry of the argument `field` that is not 0."""
    if field is None:
        return Entries(n, *np.zeros((3, 0), np.int64))
    values: Numbers = checks.numeric("field", field)
    if values.shape not in ((states,), (n, states)):
        raise ValueError(f"field must have the shape ({states},) or ({n}, {states}), not {values.shape}")
    if is_frame(field):
        values = values[variable_order("field", axis_labels("field", field.index), labels)]
    memory.require(64 * n * states, "reading field", "choose a smaller problem")
    values = np.broadcast_to(values, (n, states))
    sites, own_states = np.nonzero(values)
    return Entries(n, sites, own_states, values[sites, own_states])


def graph_colouring(
    graph: Any, colours: int, *, n: int | None = None, labels: Iterable[Hashable] | None = None
) -> Potts:
    """Return the number of edges whose ends have the same colour, which is to be minimised.

    Parameters
    ----------
    graph : array_like, sparse matrix, dict, pandas.DataFrame or networkx.Graph
        Any entry that is not 0 is an edge, in either direction or both.
    colours : int
    n, labels
        As in `Ising`.

    Examples
    --------
    >>> import edakit as ek
    >>> pentagon = {(i, (i + 1) % 5): 1 for i in range(5)}
    >>> [ek.solve(ek.problems.graph_colouring(pentagon, k), rng=1).fun for k in (2, 3)]
    [1, 0]
    """
    colours = checks.integer("colours", colours, 1)
    matrix = read_matrix("graph", graph, n, labels, "weight", directed=True)
    if isinstance(matrix.cells, Entries):
        edges = matrix.cells.where(matrix.cells.values != 0)
    else:
        memory.require(9 * matrix.cells.size, "reading graph", "pass a sparse matrix")
        rows, columns = np.nonzero(checks.numeric("graph", matrix.cells))
        edges = Entries(matrix.n, rows, columns, rows)
    if (loops := edges.rows[edges.rows == edges.columns]).size:
        node = matrix.labels[loops[0]] if matrix.labels else int(loops[0])
        raise ValueError(f"graph joins the node {node!r} to itself, so no colouring is proper")
    edges = edges._replace(values=np.ones(len(edges.rows), np.int64)).folded()
    problem = Potts(edges._replace(values=np.full(len(edges.rows), -1)), colours, labels=matrix.labels)
    fix_nodes(problem, graph)
    return problem
