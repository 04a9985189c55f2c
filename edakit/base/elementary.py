"""Functions that give the same bits on every machine. NumPy's own vary with the CPU."""

import math

import numpy as np

from edakit.base.types import Floats

_LN2 = 0.6931471805599453
_TAYLOR = [1 / math.factorial(k) for k in range(13, -1, -1)]


def exp(x: Floats) -> Floats:
    """Return ``e ** x`` for ``x <= 0``, to a relative error below 1e-13."""
    x = np.maximum(x, -800.0)
    twos = np.rint(x / _LN2)
    result: Floats = np.ldexp(np.polyval(_TAYLOR, x - twos * _LN2), twos.astype(np.int32))
    return result
