"""Bits that a constraint forces (unit propagation), or that are never worse (dominance)."""

import numpy as np

from edakit.base.types import Numbers
from edakit.presolve.fixing import Fixing
from edakit.problems import AdditiveFunction
from edakit.problems.formulation import Formulation
from edakit.problems.gains import gain_limits
from edakit.problems.terms import Terms


def fix_forced(formulation: Formulation) -> Fixing | None:
    """Fix the bits that can be told from each variable's own terms. Doing so may decide further ones.

    Among other variables than bits, fix those that have a single state.
    """
    problem = formulation.additive
    terms, fixed = problem.terms, np.full(problem.n, -1)
    if not problem.space.is_bits:
        return Fixing(problem, np.where(problem.states == 1, 0, -1)) if problem.states.min() == 1 else None
    least, most = gain_limits(terms)
    fixed[_by_variable(terms, least) >= 0] = 1
    fixed[_by_variable(terms, most) <= 0] = 0
    if problem.forbidden is not None:
        _propagate(problem, fixed)
    return Fixing(problem, fixed) if (fixed >= 0).any() else None


def _by_variable(terms: Terms, by_item: Numbers) -> Numbers:
    totals = np.zeros(terms.n, by_item.dtype)
    np.add.at(totals, terms.scopes.items, by_item)
    return totals


def _propagate(problem: AdditiveFunction, fixed: Numbers) -> None:
    """Fix a bit where its opposite breaks a constraint, whatever the others are.

    If a variable is forced both ways, no point is feasible, and either bit will do.
    """
    violations = problem.violations
    variables = violations.scopes.items
    # A term counts 0 or 1, so the variable's two sides differ everywhere only if one is wholly forbidden.
    least, most = gain_limits(violations)
    fixed[variables[least > 0]] = 0
    fixed[variables[most < 0]] = 1
