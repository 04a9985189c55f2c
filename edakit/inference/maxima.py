"""The most probable point, by belief propagation with maxima in place of sums."""

from typing import NamedTuple

import numpy as np

from edakit.base import checks
from edakit.base.types import Integers
from edakit.graphs import RegionGraph
from edakit.graphs.factorization import cover
from edakit.graphs.regions import Model
from edakit.inference.evidence import Evidence
from edakit.inference.potentials import Potentials, as_graph, highest_beta, typical_range
from edakit.inference.propagation import Propagation

_ROUNDS = 32  # of decimation, unless constraints force smaller steps
_SWEEPS_A_ROUND = 15


class Decoded(NamedTuple):
    """What `max_product` returns."""

    x: Integers
    fun: float  #: The problem's value at `x`.
    converged: bool  #: Whether the messages did, before any variable was fixed.
    iterations: int


def max_product(
    graph: RegionGraph | Model,
    evidence: Evidence = None,
    *,
    tol: float = 1e-6,
    max_iter: int = 500,
    alpha: float = 0.5,
    decimate: bool = True,
) -> Decoded:
    """Look for the most probable point. On a graph without cycles, convergence proves it optimal.

    Parameters
    ----------
    graph, evidence, tol, max_iter, alpha
        As for `gbp`. `tol` is relative to the median range of the subfunctions.
    decimate : bool, default True
        Whether, if the beliefs oscillate or their best states disagree, to fix the variables a few at
        a time with more sweeps in between. The best point that was decoded on the way is returned.

    Examples
    --------
    >>> import edakit as ek
    >>> ek.inference.max_product(ek.problems.deceptive_grid(10)).x.sum().item()
    100
    """
    checks.flags(decimate=decimate)
    graph = as_graph(graph)
    problem, factorization = graph.problem, cover(graph.sets, graph.problem.n)
    if problem.symmetric and evidence in (None, {}):
        evidence = {0: 0}  # or else every belief would tie with its mirror image
    potentials = Potentials(graph, min(1 / typical_range(problem), highest_beta(problem)), evidence)
    beliefs = Propagation(potentials, alpha, maximum=True).run(tol, max_iter, warn=False)
    converged, count, points = beliefs.converged, beliefs.iterations, [beliefs.decode(factorization)]
    order = factorization.families.items[factorization.families.starts[1:] - 1].astype(np.int64)
    for _ in range(4 * _ROUNDS if decimate else 0):
        if (
            beliefs.converged
            and beliefs.logs[graph.sets.cells(points[-1][None], problem.states)].min() > -1e-4
        ):
            break
        narrower = _fix_more(potentials, order, points[-1])
        if narrower is None:
            break
        potentials, start = narrower, beliefs if beliefs.residual < 1e3 else None
        beliefs = Propagation(potentials, alpha, start, maximum=True).run(tol, _SWEEPS_A_ROUND, warn=False)
        count += beliefs.iterations
        points.append(beliefs.decode(factorization))
    scores = problem.score(points)
    best = scores.argmax()
    return Decoded(points[best], problem.to_value(scores)[best].item(), converged, count)


def several_maxima(graph: RegionGraph, count: int) -> Integers:
    """Return up to `count` probable points of bits: the best, and the best with a doubtful bit flipped."""
    potentials = Potentials(graph, 1.0, None)
    beliefs, factorization = (
        Propagation(potentials, 0.5, maximum=True).run(1e-3, 50, warn=False),
        cover(graph.sets, graph.problem.n),
    )
    points, start = [beliefs.decode(factorization)], beliefs if beliefs.residual < 1e3 else None
    doubts = beliefs.max_marginals().reshape(-1, 2)[np.arange(graph.problem.n), 1 - points[0]]
    for variable in np.argsort(-doubts, kind="stable")[: count - 1, None]:
        if (other := potentials.given(variable, 1 - points[0][variable])) is not None:
            points.append(
                Propagation(other, 0.5, start, maximum=True).run(1e-3, 50, warn=False).decode(factorization)
            )
    return np.unique(points, axis=0)


def _fix_more(potentials: Potentials, order: Integers, point: Integers) -> Potentials | None:
    """Give the next free variables their states in the point, or as many as the constraints allow."""
    chosen = order[potentials.observed[order] < 0][: len(order) // _ROUNDS + 1]
    while chosen.size:
        narrower = potentials.given(chosen, point[chosen])
        if narrower is not None:
            return narrower
        chosen = chosen[: len(chosen) // 2]
    return None
