"""Reruns the tables and figures of the two papers; `edakit reproduce` is its command."""

# Importing a module registers its items.
from edakit.reproduce import thesis_circles, thesis_examples, thesis_fda, thesis_grids  # noqa: F401
from edakit.reproduce.items import Item, Outcome, Run, select

__all__ = ["Item", "Outcome", "Run", "select"]
