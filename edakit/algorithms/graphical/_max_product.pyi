from edakit.algorithms.graphical.max_product import Schedule
from edakit.base.types import Indices, Integers
from edakit.problems.changes import Changes

def pass_messages(
    changes: Changes,
    schedule: Schedule,
    messages: Integers,
    n_rounds: int,
    boost: float,
    x: Indices,
    seed: int,
) -> int: ...
