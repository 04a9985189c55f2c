from edakit.base.types import Numbers, Words
from edakit.problems.repair import Repair

def repair(
    plan: Repair,
    finish: int,
    max_changes: int,
    max_steps: int,
    points: Numbers,
    origins: Numbers | None,
    seeds: Words,
    is_feasible: Numbers,
) -> tuple[int, int, int, bool]: ...
