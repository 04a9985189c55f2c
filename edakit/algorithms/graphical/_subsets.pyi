from edakit.base.types import Indices
from edakit.problems.changes import Changes

def improve(
    changes: Changes,
    x: Indices,
    plans: Indices,
    max_bits: int,
    max_work: int,
    patience: int,
    idle: int,
    seed: int,
) -> tuple[int, int, int, bool, int]: ...
def fuse(
    changes: Changes, x: Indices, partner: Indices, max_size: int, max_bits: int, seed: int
) -> tuple[int, int, int, bool]: ...
