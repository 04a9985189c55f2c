"""Approximate inference without a choice of method."""

import warnings

import numpy as np

from edakit.base._numerics import log
from edakit.graphs import RegionGraph
from edakit.graphs.factorization import cover
from edakit.graphs.regions import Model
from edakit.graphs.triangulation import Triangulation, eliminate, triangulate
from edakit.inference.beliefs import Beliefs
from edakit.inference.concave_convex import ConcaveConvex
from edakit.inference.evidence import Evidence
from edakit.inference.iteration import ConvergenceWarning, warn_unless_converged
from edakit.inference.junction_tree import JunctionTree
from edakit.inference.potentials import Potentials, as_graph
from edakit.inference.propagation import Propagation


def approximate(
    graph: RegionGraph | Model,
    beta: float = 1.0,
    evidence: Evidence = None,
    *,
    tol: float = 1e-6,
    max_iter: int = 1000,
) -> Beliefs:
    """Run `gbp`; if it does not converge, damp more; and then take `cccp`. ``method`` says which it was.

    A junction tree does the work if it needs no larger clusters than the regions. Given a problem, the
    Bethe graph stands in if GBP runs away on the short loops. The parameters are those of `gbp`; CCCP
    gets ten times `max_iter`.
    """
    regions = as_graph(graph)
    potentials = Potentials(regions, beta, evidence)
    if (tree := small_tree(regions, given=regions is graph)) is not None:
        return _exactly(regions, tree, beta, evidence)
    beliefs = _propagate(potentials, tol, max_iter)
    if regions is not graph and beliefs.messages is None:
        potentials = Potentials(RegionGraph.bethe(regions.problem), beta, evidence)
        beliefs = _propagate(potentials, tol, max_iter)
    if not beliefs.converged:
        beliefs = ConcaveConvex(potentials).run(tol, 10 * max_iter, warn=False)
    warn_unless_converged(beliefs, stacklevel=3)
    if beliefs.converged and beliefs.entropy < -0.1 * beliefs.problem.n:
        message = f"no distribution has the entropy {beliefs.entropy:.4g} of these beliefs; do not trust them"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return beliefs


def small_tree(graph: RegionGraph, given: bool) -> Triangulation | None:
    """Return a junction tree of the regions that is no wider than they are.

    A graph that the user has `given` is kept to, so it gets one only if it is exact itself.
    """
    if given and not graph.is_cycle_free():
        return None
    sets, states = graph.sets, graph.problem.states
    max_cells = 4.0 * (sets.table_starts(states)[-1] + states.sum())
    # If the regions have a running intersection, this order shows it; the search might give up first.
    order = cover(sets, len(states)).order[::-1]
    tree = eliminate(sets, states, order, max_cells)
    if tree is None or tree.width >= sets.lengths.max():
        tree = triangulate(sets, states, max_cells)
    return tree if tree is not None and tree.width < sets.lengths.max() else None


def _propagate(potentials: Potentials, tol: float, max_iter: int) -> Beliefs:
    for alpha in 0.5, 0.2:
        beliefs = Propagation(potentials, alpha).run(tol, max_iter, warn=False, patience=100 / alpha)
        if beliefs.converged:
            break
    return beliefs


def _exactly(graph: RegionGraph, tree: Triangulation, beta: float, evidence: Evidence) -> Beliefs:
    exact, is_free = JunctionTree(graph.problem, beta, evidence), tree.states > 1
    is_free &= exact.observed[tree.order] < 0
    marginals = exact.joint_marginals(graph.sets, tree.order[is_free].astype(np.int64))
    return Beliefs(
        method="junction tree",
        converged=True,
        iterations=1,
        residual=0.0,
        log_partition=exact.log_partition,
        beta=exact.beta,
        problem=graph.problem,
        graph=graph,
        logs=log(np.where(marginals > 1e-300, np.minimum(marginals, 1), 0.0)),
    )
