from edakit.algorithms.climbing.landscape import Landscape
from edakit.base.types import Words

def climb(
    landscape: Landscape, may_scan: bool, method: int, max_flips: int, rows: Words
) -> tuple[int, int, int, bool]: ...
