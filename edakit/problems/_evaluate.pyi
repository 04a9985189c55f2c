from edakit.base.types import Bits, Indices, Integers, Numbers, Words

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
) -> None: ...
def add_tables(
    starts: Integers,
    variables: Indices,
    score_starts: Integers,
    scores: Numbers,
    states: Integers,
    bit_starts: Integers,
    words: Words,
    n_individuals: int,
    totals: Numbers,
) -> None: ...
def add_equalities(
    starts: Integers,
    variables: Indices,
    pattern: Indices,
    scores: Numbers,
    n_bits: int,
    words: Words,
    n_individuals: int,
    totals: Numbers,
) -> None: ...
