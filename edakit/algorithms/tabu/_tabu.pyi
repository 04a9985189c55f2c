from edakit.algorithms.tabu.matrix import Plan
from edakit.base.types import Bits
from edakit.problems.pairs import Pairs

class Matrix:
    has_integers: bool
    step_work: int
    def __init__(self, pairs: Pairs) -> None: ...
    def search(self, x: Bits, plan: Plan, seed: int) -> tuple[int, bool]: ...
