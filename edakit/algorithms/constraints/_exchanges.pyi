from edakit.algorithms.annealing.rows import Rows
from edakit.algorithms.constraints.sides import Sides
from edakit.base.types import Floats, Numbers

def anneal(
    couplings: Rows,
    sides: Sides,
    x: Numbers,
    best_x: Numbers,
    temperatures: Floats,
    stage_work: int,
    peaks: Floats,
    seed: int,
) -> tuple[float, int, int, bool]: ...
def repair(sides: Sides, x: Numbers, max_work: int, seed: int) -> tuple[bool, int]: ...
