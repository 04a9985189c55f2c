"""The named algorithms, and `solve`."""

from edakit.algorithms.eda import EDA
from edakit.algorithms.fda import FDA
from edakit.algorithms.iterated import IMKLH, RSKLH, Walksat
from edakit.algorithms.population import PopulationAlgorithm
from edakit.algorithms.sga import SGA
from edakit.algorithms.solving import solve
from edakit.algorithms.umda import UMDA

__all__ = ["EDA", "FDA", "IMKLH", "RSKLH", "SGA", "UMDA", "PopulationAlgorithm", "Walksat", "solve"]
