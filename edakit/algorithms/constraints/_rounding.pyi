from edakit.base.ragged import Ragged
from edakit.base.types import Floats, Integers

def settle(
    variables: Ragged,
    signs: Integers,
    lows: Integers,
    highs: Integers,
    order: Integers,
    losses: Floats,
    prices: Floats,
    nudge: float,
    hardening: float,
    max_work: int,
) -> tuple[bool, int]: ...
