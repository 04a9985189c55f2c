from edakit.algorithms.annealing.rows import Rows
from edakit.base.types import Floats, Integers, Numbers

def add_up_rows(entries: Numbers, starts: Integers, sums: Floats, squares: Floats) -> None: ...
def advance(
    rows: Rows,
    positions: Numbers,
    momenta: Numbers,
    restoring: Numbers,
    force_scales: Numbers,
    time_step: float,
) -> tuple[int, int, bool]: ...
