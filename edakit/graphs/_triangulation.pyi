from edakit.base.ragged import Ragged
from edakit.base.types import Indices, Integers

def breadth_first(scopes: Ragged, terms_of: Ragged, roots: Indices) -> Indices: ...
def separators(
    ranked: Ragged, buckets: Ragged, states: Integers, max_cells: float
) -> tuple[Integers, Indices, float] | None: ...

class LeastFill:
    work: int
    def __init__(self, n: int, max_edges: int, seed: int) -> None: ...
    def order(
        self, scopes: Ragged, states: Integers, max_cells: float, max_work: float
    ) -> Indices | None: ...
