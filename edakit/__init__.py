"""Fast optimisation of functions of bit strings with probabilistic models."""

from edakit import io, problems
from edakit.base.memory import TooLargeError, memory_limit
from edakit.graphs import Factorization
from edakit.io import FormatError, read
from edakit.models import BayesianNetwork
from edakit.problems import AdditiveFunction, BlackBox, Ising, MaxCut, MaxSat, Problem, Qubo, spins
