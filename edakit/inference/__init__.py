"""Exact inference on the Boltzmann distribution of a problem, and maximum entropy."""

from edakit.inference.fitting import ConvergenceWarning, Fit, ipf, ipf_on_tree
from edakit.inference.junction_tree import JunctionTree, TreeSize

__all__ = ["ConvergenceWarning", "Fit", "JunctionTree", "TreeSize", "ipf", "ipf_on_tree"]
