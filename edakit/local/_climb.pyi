from edakit.base.types import Words
from edakit.local.landscape import Landscape

def climb(
    landscape: Landscape, may_scan: bool, method: int, max_flips: int, rows: Words
) -> tuple[int, int, int, bool]: ...
