"""Names for the kinds of array that pass between modules."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Bits: TypeAlias = NDArray[np.uint8]  # one byte for each 0 or 1
Words: TypeAlias = NDArray[np.uint64]  # 64 bits to a word, the first in the lowest place
Indices: TypeAlias = NDArray[np.int32]
Integers: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Numbers: TypeAlias = NDArray[Any]  # int64 or float64

Sense: TypeAlias = Literal["max", "min"]
Seed: TypeAlias = (
    int | Sequence[int] | np.random.SeedSequence | np.random.BitGenerator | np.random.Generator | None
)
