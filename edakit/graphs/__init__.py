"""Structure: which variables depend on which."""

from edakit.graphs.factorization import Factorization
from edakit.graphs.regions import RegionGraph

__all__ = ["Factorization", "RegionGraph"]
