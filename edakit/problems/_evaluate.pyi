from edakit.base.types import Bits, Indices, Integers, Numbers, Words
from edakit.bits import Space

def add_terms(
    kind: int,
    starts: Integers,
    variables: Indices,
    pattern: Bits,
    score_starts: Integers,
    scores: Numbers,
    words: Words,
    n_individuals: int,
    totals: Numbers,
    space: Space | None,
) -> None: ...
