import numpy as np
from numpy.typing import NDArray

from edakit.base.ragged import Ragged
from edakit.base.types import Floats

def propagate(
    clauses: Ragged, fixed: NDArray[np.int8], silences: Floats, products: Floats, n_sweeps: int
) -> None: ...
