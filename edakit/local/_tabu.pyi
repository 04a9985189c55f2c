from edakit.base.types import Bits, Floats
from edakit.problems.terms import Terms

class Matrix:
    step_work: int
    def __init__(self, terms: Terms, scores: Floats) -> None: ...
    def search(self, x: Bits, n_steps: int, shortest: int, longest: int, kicks: bool, seed: int) -> int: ...
