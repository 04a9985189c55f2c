from edakit.base.types import Words
from edakit.local.landscape import Landscape

def walk_from(
    landscape: Landscape,
    n_soft: int,
    noise: float,
    by_fitness: bool,
    max_flips: int,
    rows: Words,
    seeds: Words,
) -> tuple[int, int, int, bool]: ...
