"""Structure: which variables depend on which."""

from edakit.graphs.factorization import Factorization

__all__ = ["Factorization"]
