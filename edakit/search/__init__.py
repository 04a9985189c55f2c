"""The driver of all runs, with their limits, results and checkpoints."""

from edakit.search.algorithm import Algorithm
from edakit.search.asktell import Search
from edakit.search.climber import Climber
from edakit.search.portfolio import Portfolio
from edakit.search.result import Result
from edakit.search.stopping import Fixation, MaximumPercentage, NoProgress, Plateau, StoppingRule

__all__ = [
    "Algorithm",
    "Climber",
    "Fixation",
    "MaximumPercentage",
    "NoProgress",
    "Plateau",
    "Portfolio",
    "Result",
    "Search",
    "StoppingRule",
]
