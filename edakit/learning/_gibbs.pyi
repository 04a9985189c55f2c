from edakit.base.ragged import Ragged
from edakit.base.types import Floats, Integers, Numbers

def sample(
    scopes: Ragged,
    terms_of: Ragged,
    table_starts: Integers,
    logs: Floats,
    biases: Floats,
    groups: Numbers,
    n_updates: int,
    in_order: bool,
    seed: int,
) -> None: ...
