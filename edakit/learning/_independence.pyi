from edakit.base.types import Floats, Indices, Words

def count_pairs(words: Words) -> Indices: ...
def pearson(both: Indices, size: int, threshold: float, out: Floats) -> None: ...
def conditional(
    words: Words,
    both: Indices,
    size: int,
    x_log_x: Floats,
    pair_threshold: float,
    triple_threshold: float,
    guarded: bool,
    out: Floats,
) -> None: ...
