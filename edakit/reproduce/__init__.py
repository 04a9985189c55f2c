"""Reruns the tables and figures of the two papers; `edakit reproduce` is its command."""

# Importing a module registers its items.
from edakit.reproduce import (  # noqa: F401
    santana_operators,
    santana_scenarios,
    thesis_circles,
    thesis_climbers,
    thesis_examples,
    thesis_fda,
    thesis_grids,
    thesis_hybrids,
    thesis_kauffman,
    thesis_lfda,
    thesis_optima,
)
from edakit.reproduce.items import Item, Outcome, Run, select

__all__ = ["Item", "Outcome", "Run", "select"]
