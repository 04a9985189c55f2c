from edakit.base.ragged import Ragged
from edakit.base.types import Indices, Integers, Numbers, Words

LINK_BYTES: int
NODE_BYTES: int

def survey(ends: Indices, couplings: Numbers, linear: Numbers, fields: Numbers) -> int: ...

class Graph:
    constant: int
    n_steps: int
    def __init__(
        self, neighbours: Ragged, weights: Integers, fields: Integers, max_links: int, steps: Indices
    ) -> None: ...
    def reduce(self) -> None: ...
    def write_rest(self, kept: Indices, fields: Integers, ends: Indices, weights: Integers) -> int: ...

def fill_in(steps: Indices, words: Words) -> None: ...
