"""The options of the algorithms that factorize by the structure of the function."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from edakit.base import checks
from edakit.graphs import Factorization
from edakit.graphs.factorization import Drop
from edakit.problems import AdditiveFunction, Problem
from edakit.problems.problem import UnfitError
from edakit.problems.terms import Kind


@dataclass(frozen=True, kw_only=True)
class Factorizing:
    """`edakit.FDA` explains the options."""

    factorization: Literal["merge", "choose"] | Factorization = "merge"
    max_size: int | None = None
    drop: Drop = "weakest"

    def __post_init__(self) -> None:
        checks.choice("drop", self.drop, ("weakest", "random"))
        if not isinstance(self.factorization, Factorization):
            checks.instance("factorization", self.factorization, str, "'merge', 'choose' or a Factorization")
            checks.choice("factorization", self.factorization, ("merge", "choose"))
        elif self.max_size is not None:
            raise ValueError("max_size does not apply to a given factorization")
        if self.max_size is not None:
            checks.integer("max_size", self.max_size, 1)

    def _factorize(self, problem: Problem, rng: np.random.Generator) -> Factorization:
        if isinstance(self.factorization, Factorization):
            return _given(self.factorization, problem)
        if not isinstance(problem, AdditiveFunction):
            raise UnfitError(
                "a black box has no known structure; give FDA a factorization=Factorization(sets, n)"
            )
        terms = problem.terms
        max_size = self.max_size or (
            int(terms.scopes.lengths.max(initial=5)) if terms.kind == Kind.TABLE else 5
        )
        find = Factorization.merge if self.factorization == "merge" else Factorization.choose
        return find(problem, rng=rng, max_size=max_size, drop=self.drop)


def _given(factorization: Factorization, problem: Problem) -> Factorization:
    """Return the user's factorization, without any variables that are fixed."""
    n = problem.n if problem.taken_out is None else len(problem.taken_out)
    if factorization.n != n:
        raise UnfitError(f"factorization has {factorization.n} variables, but the problem {n}")
    if problem.taken_out is None and not problem.is_presolved:
        return factorization
    has_residual = problem.own_sets("factorization", factorization.residuals).lengths > 0
    sets = problem.own_sets("factorization", factorization.sets).take(np.flatnonzero(has_residual))
    return Factorization(sets, problem.n)
