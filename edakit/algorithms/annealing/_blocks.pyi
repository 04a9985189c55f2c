from edakit.algorithms.annealing.blocks import Plan
from edakit.base.types import Bits, Numbers
from edakit.problems.pairs import Pairs
from edakit.problems.terms import Terms

class Loss:
    sweep_work: int
    def __init__(self, terms: Terms, pairs: Pairs) -> None: ...

class Descent:
    work: int
    halted: bool
    def __init__(self, loss: Loss, seed: int) -> None: ...
    def run(self, points: Numbers, x: Bits, plan: Plan) -> None: ...
