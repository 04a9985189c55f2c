from edakit.base.types import Floats, Indices, Integers, Words

def estimate(
    starts: Integers,
    variables: Indices,
    table_starts: Integers,
    words: Words,
    weights: Words,
    priors: Floats,
    counts: Integers,
    p_one: Floats,
) -> None: ...
def sample(
    starts: Integers, variables: Indices, table_starts: Integers, p_one: Floats, words: Words, seed: int
) -> None: ...
