"""Approximate inference without a choice of method."""

from edakit.graphs import RegionGraph
from edakit.graphs.regions import Model
from edakit.inference.beliefs import Beliefs
from edakit.inference.concave_convex import ConcaveConvex
from edakit.inference.evidence import Evidence
from edakit.inference.iteration import warn_unless_converged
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

    The parameters are those of `gbp`. CCCP gets ten times `max_iter`.
    """
    potentials = Potentials(as_graph(graph), beta, evidence)
    for alpha in 0.5, 0.2:
        beliefs = Propagation(potentials, alpha).run(tol, max_iter, warn=False)
        if beliefs.converged:
            return beliefs
    beliefs = ConcaveConvex(potentials).run(tol, 10 * max_iter, warn=False)
    warn_unless_converged(beliefs, stacklevel=3)
    return beliefs
