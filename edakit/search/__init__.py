"""The driver of all runs, and the parts of the generation loop."""

from edakit.search.algorithm import Algorithm
from edakit.search.asktell import Search
from edakit.search.result import Result
from edakit.search.selection import Boltzmann, Proportional, Selection, Tournament, Truncation
from edakit.search.stopping import Fixation, MaximumPercentage, NoProgress, Plateau, StoppingRule

__all__ = [
    "Algorithm",
    "Boltzmann",
    "Fixation",
    "MaximumPercentage",
    "NoProgress",
    "Plateau",
    "Proportional",
    "Result",
    "Search",
    "Selection",
    "StoppingRule",
    "Tournament",
    "Truncation",
]
