from edakit.algorithms.clauses.triples import Triples
from edakit.base.types import Words

def sweep(
    triples: Triples, points: Words, room: Words, noise: float, n_noisy: int, n_quiet: int, seed: int
) -> int: ...
