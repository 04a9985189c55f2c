"""A problem as the searches of one run see it."""

import math
from functools import cached_property
from typing import cast

from edakit.problems.additive import AdditiveFunction
from edakit.problems.pairs import Pairs
from edakit.problems.problem import Problem, UnfitError
from edakit.problems.terms import Terms


class Formulation:
    """The `problem`, and the views of it that searches share. Each is built when it is first needed.

    A search begins with a ``require`` method, which says why it does not apply.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.n = problem.n

    @cached_property
    def terms(self) -> Terms:
        """A sum that ranks the points of an additive problem as that does."""
        return cast(AdditiveFunction, self.problem).terms

    @cached_property
    def pairs(self) -> Pairs:
        """Those of the `terms` that have at most two bits."""
        return Pairs.of(self.terms)

    @cached_property
    def size(self) -> int:
        """The variables and their uses in terms: about the nanoseconds that a look at all of them takes."""
        if isinstance(self.problem, AdditiveFunction):
            return self.n + len(self.problem.terms.scopes.items)
        return self.n

    def require_terms(self, method: str, max_size: float = math.inf, instead: str = "") -> Terms:
        """Return the `terms`, if none has more bits than the `method` takes. Else suggest one `instead`."""
        if not isinstance(self.problem, AdditiveFunction):
            raise UnfitError(f"{method} needs an additive problem, not a black box")
        size = len(self.problem.terms.size_counts) - 1
        if size > max_size:
            raise UnfitError(
                f"{method} takes terms of at most {max_size} variables, not {size}; use {instead}"
            )
        return self.terms

    def require_pairs(self, method: str) -> Pairs:
        """Return the `pairs`, if they are the whole problem."""
        self.require_terms(method, 2, "Renormalization")
        return self.pairs
