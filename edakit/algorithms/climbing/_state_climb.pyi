from edakit.base.types import Indices
from edakit.problems.changes import Changes

def climb(changes: Changes, method: int, max_changes: int, points: Indices) -> tuple[int, int, int, bool]: ...
