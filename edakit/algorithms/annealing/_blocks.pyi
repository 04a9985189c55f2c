from edakit.base.types import Bits, Floats, Numbers
from edakit.problems.terms import Terms

class Loss:
    def __init__(self, terms: Terms, scores: Floats) -> None: ...

class Descent:
    work: int
    halted: bool
    def __init__(self, loss: Loss, seed: int) -> None: ...
    def run(self, points: Numbers, x: Bits, sweeps: int, hot: float, warm: float, cold: float) -> None: ...
