"""Chooses among the builds of the vectorised kernels. All give the same results."""

import os
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from edakit.bits import _cpu

#: The levels that were built and that this processor runs, slowest first.
SIMD_LEVELS = tuple(
    level for level, runs in _cpu.supported().items() if runs and find_spec(f"edakit.bits._packed_{level}")
)
#: The level in use: the fastest, unless the environment variable ``EDAKIT_SIMD`` names another.
SIMD_LEVEL = os.environ.get("EDAKIT_SIMD") or SIMD_LEVELS[-1]

if SIMD_LEVEL not in SIMD_LEVELS:
    raise ImportError(f"EDAKIT_SIMD is {SIMD_LEVEL!r}, but this machine offers {', '.join(SIMD_LEVELS)}")


def load_kernels(module: str) -> ModuleType:
    """Import the build of `module` for the level in use."""
    return import_module(f"{module}_{SIMD_LEVEL}")
