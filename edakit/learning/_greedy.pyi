from edakit.base.ragged import Ragged
from edakit.base.types import Indices, Integers, Words

class Search:
    trajectory: list[tuple[int, int]]
    def __init__(
        self,
        words: Words,
        blocks: Words,
        x_log_x: Integers,
        candidates: Ragged | None,
        cost: int,
        parents: Indices,
        n_parents: Indices,
        removing: bool,
    ) -> None: ...
    def climb(self) -> None: ...
    def reverse_edges(self, max_loss: int) -> bool: ...
    def ordered(self) -> Indices: ...
