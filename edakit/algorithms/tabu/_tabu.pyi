from edakit.algorithms.tabu.matrix import Plan
from edakit.base.types import Bits, Floats
from edakit.problems.terms import Terms

class Matrix:
    step_work: int
    def __init__(self, terms: Terms, scores: Floats) -> None: ...
    def search(self, x: Bits, plan: Plan, seed: int) -> tuple[int, bool]: ...
