from edakit.base.types import Indices
from edakit.problems.changes import Changes

def search(
    changes: Changes,
    x: Indices,
    best_x: Indices,
    max_work: int,
    shortest: int,
    longest: int,
    per_critical: float,
    seed: int,
) -> tuple[int, int, int, bool]: ...
