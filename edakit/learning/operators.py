"""From an undirected graph to a model and its points: Table 1 and section 6.5 of Santana et al."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from edakit.base import checks
from edakit.base.storage import Storable
from edakit.graphs.undirected import Graph

GraphKind: TypeAlias = Literal["auto", "exact", "subgraph", "triangulated"]
ModelKind: TypeAlias = Literal[
    "auto", "univariate", "junction-tree", "junction-graph", "clique-kikuchi", "bethe", "kikuchi"
]
InferenceKind: TypeAlias = Literal["auto", "pls", "gibbs", "mpc"]
Start: TypeAlias = Literal["junction-graph", "junction-tree", "random"]

_INFERENCES: dict[str, tuple[InferenceKind, ...]] = {
    "univariate": ("pls", "mpc"),
    "junction-tree": ("pls", "mpc"),
    "junction-graph": ("pls", "mpc"),
    "clique-kikuchi": ("gibbs",),
    "bethe": ("mpc",),
    "kikuchi": ("mpc",),
}


@dataclass(frozen=True, kw_only=True)
class Operator(Storable):
    """A row of Table 1. What is "auto" is chosen in each generation by the criteria of section 5.2.

    Parameters
    ----------
    graph : {"auto", "exact", "subgraph", "triangulated"}
        The learned graph as it is; refined; or with further edges. Wherever the cliques would be too large
        or too many, edges are removed first, and an exact graph is then reported as a subgraph.
    model : {"auto", "univariate", "junction-tree", "junction-graph", "clique-kikuchi", "bethe", "kikuchi"}
        The first three leave out what they cannot hold of the graph; `Graph.coverage` tells how much.
    inference : {"auto", "pls", "gibbs", "mpc"}
        Logic sampling, Gibbs sampling, or the most probable configurations. These are found by belief
        propagation, which is loopy for "bethe" and generalized for "kikuchi".
    gibbs_start : {"junction-graph", "junction-tree", "random"}, default "junction-graph"
        Where Gibbs chains begin.
    min_accuracy : float, default 0.9
        The share of the edges' weight that a junction graph must cover to be chosen.
    """

    graph: GraphKind = "auto"
    model: ModelKind = "auto"
    inference: InferenceKind = "auto"
    gibbs_start: Start = "junction-graph"
    min_accuracy: float = 0.9

    def __post_init__(self) -> None:
        checks.choice("graph", self.graph, ("auto", "exact", "subgraph", "triangulated"))
        checks.choice("model", self.model, ("auto", *_INFERENCES))
        checks.choice("inference", self.inference, ("auto", "pls", "gibbs", "mpc"))
        checks.choice("gibbs_start", self.gibbs_start, ("junction-graph", "junction-tree", "random"))
        checks.real("min_accuracy", self.min_accuracy, 0, 1)
        if self.model != "auto":
            checks.choice(
                f"inference on the model {self.model!r}", self.inference, ("auto", *_INFERENCES[self.model])
            )
        if self.graph == "triangulated":
            checks.choice("model of a triangulated graph", self.model, ("auto", "junction-tree"))
            checks.choice("inference on a triangulated graph", self.inference, ("auto", "pls", "mpc"))

    def __str__(self) -> str:
        return f"{self.graph}/{self.model}/{self.inference}"


OPERATORS = {
    "MK0": Operator(
        graph="subgraph", model="clique-kikuchi", inference="gibbs", gibbs_start="junction-graph"
    ),
    "MK1": Operator(graph="subgraph", model="junction-graph", inference="pls"),
    "MK2": Operator(graph="subgraph", model="clique-kikuchi", inference="gibbs", gibbs_start="random"),
    "MK3": Operator(graph="subgraph", model="junction-tree", inference="pls"),
    "MK4": Operator(graph="subgraph", model="clique-kikuchi", inference="gibbs", gibbs_start="junction-tree"),
}


def decide(
    wish: Operator, learned: Graph, max_clique: int, rng: np.random.Generator
) -> tuple[Operator, Graph]:
    """Return an operator with nothing left open, and the graph for it, whose cliques fit `max_clique`."""
    kind: GraphKind = wish.graph
    if kind == "subgraph":
        graph = learned.refine(max_clique, rng)
    else:
        graph = learned.split(max_clique, rng=rng)
        kind = "exact" if graph is learned else "subgraph"
    takes_trees = (
        wish.graph == "auto" and wish.model in ("auto", "junction-tree") and wish.inference != "gibbs"
    )
    if wish.graph == "triangulated":
        while (chordal := graph.triangulated(max_clique)) is None:
            graph = graph.heaviest(3 * len(graph.pairs) // 4)
        kind, graph = "triangulated", chordal
    elif takes_trees and not graph.is_chordal and (chordal := graph.triangulated(max_clique)) is not None:
        kind, graph = "triangulated", chordal
    model = _simplest_model(wish, graph) if wish.model == "auto" else wish.model
    if kind == "triangulated":
        model = "junction-tree"
    inference = _INFERENCES[model][0] if wish.inference == "auto" else wish.inference
    if (kind, model, inference) == (wish.graph, wish.model, wish.inference):
        return wish, graph
    return replace(wish, graph=kind, model=model, inference=inference), graph


def _simplest_model(wish: Operator, graph: Graph) -> ModelKind:
    if wish.inference == "gibbs":
        return "clique-kikuchi"
    if not len(graph.pairs):
        return "univariate"
    if graph.is_chordal:
        return "junction-tree"
    if wish.inference == "pls" or graph.coverage(graph.junction_graph()) >= wish.min_accuracy:
        return "junction-graph"
    return "kikuchi" if wish.inference == "mpc" else "clique-kikuchi"
