"""Models whose structure is learned from points."""

from edakit.graphs.undirected import Graph
from edakit.learning.independence import independence_graph
from edakit.learning.kikuchi import Kikuchi
from edakit.learning.markov import MarkovModel
from edakit.learning.networks import LearnedNetwork, learn_network
from edakit.learning.operators import Operator
from edakit.learning.trees import chow_liu, learn_polytree

__all__ = [
    "Graph",
    "Kikuchi",
    "LearnedNetwork",
    "MarkovModel",
    "Operator",
    "chow_liu",
    "independence_graph",
    "learn_network",
    "learn_polytree",
]
