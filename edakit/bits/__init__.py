"""Packed populations, random bits, and the choice of the SIMD level."""

from edakit.bits.population import Population
from edakit.bits.simd import SIMD_LEVEL, SIMD_LEVELS
from edakit.bits.space import Space

__all__ = ["SIMD_LEVEL", "SIMD_LEVELS", "Population", "Space"]
