from edakit.base.ragged import Ragged
from edakit.base.types import Floats, Integers, Numbers
from edakit.bits import Space

class Chains:
    def __init__(
        self, space: Space, scopes: Ragged, table_starts: Integers, logs: Floats, biases: Floats
    ) -> None: ...
    def run(self, groups: Numbers, n_updates: int, in_order: bool, seed: int) -> None: ...
