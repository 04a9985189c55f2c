from edakit.algorithms.constraints.weighted_rows import WeightedRows
from edakit.algorithms.constraints.weighting import Plan
from edakit.base.types import Bits, Floats

def search(
    view: WeightedRows, x: Bits, weights: Floats, incumbent: Bits | None, best_x: Bits, plan: Plan, seed: int
) -> tuple[int, int, int, int, bool]: ...
