"""Hillclimbers."""

from edakit.local.climber import Climber
from edakit.local.hillclimbers import FirstAscent, KernighanLin, SteepestAscent

__all__ = ["Climber", "FirstAscent", "KernighanLin", "SteepestAscent"]
