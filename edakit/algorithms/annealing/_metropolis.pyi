from edakit.algorithms.annealing.rows import Rows
from edakit.base.types import Bits, Floats, Numbers

def common_bits(numbers: Numbers, scale: float) -> tuple[int, int]: ...
def anneal(
    rows: Rows, x: Bits, best_x: Bits, temperatures: Floats, stage_work: int, peaks: Floats, seed: int
) -> tuple[float, int, int, bool]: ...
