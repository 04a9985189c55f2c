from collections.abc import Callable

from edakit.base.ragged import Ragged
from edakit.base.types import Floats, Indices, Integers

def count_columns(starts: Integers, variables: Indices, states: Integers) -> Integers: ...
def index(tables: Ragged, owners: Integers, targets: Ragged, states: Integers, out: Indices) -> None: ...
def run(
    layouts: Integers,
    offsets: Indices,
    tables: Floats,
    targets: Floats,
    steps: Integers,
    groups: Integers,
    tolerance: float,
    max_sweeps: int,
    largest_target: int,
    tilt: Callable[[int, Floats], float] | None,
) -> tuple[int, float]: ...
