"""The named algorithms, and `solve`."""

from edakit.algorithms.adaptive import AdaptiveEDA, Measures
from edakit.algorithms.annealing import PopulationAnnealing
from edakit.algorithms.beda import BEDA
from edakit.algorithms.bkda import BKDA
from edakit.algorithms.decimation import SurveyDecimation
from edakit.algorithms.decomposer import Decomposer
from edakit.algorithms.eda import EDA
from edakit.algorithms.exact import DynamicProgramming
from edakit.algorithms.fda import FDA
from edakit.algorithms.iterated import IMKLH, RSKLH, Walksat
from edakit.algorithms.lfda import LFDA
from edakit.algorithms.markov import GeneralizedEDA, KikuchiEDA
from edakit.algorithms.mefda import MEFDA
from edakit.algorithms.pada import PADA
from edakit.algorithms.parallel import ParallelWalk
from edakit.algorithms.population import PopulationAlgorithm
from edakit.algorithms.proving import SearchThenProve
from edakit.algorithms.pyramid import Pyramid
from edakit.algorithms.renormalization import Renormalization
from edakit.algorithms.sga import SGA
from edakit.algorithms.solving import solve
from edakit.algorithms.tabu import TabuSearch
from edakit.algorithms.umda import UMDA
from edakit.algorithms.weighting import ClauseWeighting

__all__ = [
    "BEDA",
    "BKDA",
    "EDA",
    "FDA",
    "IMKLH",
    "LFDA",
    "MEFDA",
    "PADA",
    "RSKLH",
    "SGA",
    "UMDA",
    "AdaptiveEDA",
    "ClauseWeighting",
    "Decomposer",
    "DynamicProgramming",
    "GeneralizedEDA",
    "KikuchiEDA",
    "Measures",
    "ParallelWalk",
    "PopulationAlgorithm",
    "PopulationAnnealing",
    "Pyramid",
    "Renormalization",
    "SearchThenProve",
    "SurveyDecimation",
    "TabuSearch",
    "Walksat",
    "solve",
]
