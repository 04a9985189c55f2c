from edakit.base.types import Floats, Indices, Integers, Words

def count(
    starts: Integers,
    variables: Indices,
    table_starts: Integers,
    states: Integers,
    bit_starts: Integers,
    words: Words,
    weights: Words,
    counts: Integers,
) -> None: ...
def conditionals(
    set_starts: Integers,
    counts: Floats,
    owners: Integers,
    table_starts: Integers,
    row_lengths: Integers,
    priors: Floats,
    tables: Floats,
) -> None: ...
def sample(
    starts: Integers,
    variables: Indices,
    table_starts: Integers,
    tables: Floats,
    states: Integers,
    bit_starts: Integers,
    words: Words,
    seed: int,
) -> None: ...
