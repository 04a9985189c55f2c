from edakit.base.ragged import Ragged
from edakit.base.types import Floats, Indices, Integers, Words

def sample(
    scopes: Ragged,
    table_starts: Integers,
    logs: Floats,
    biases: Floats,
    places_of: Ragged,
    owners: Indices,
    strides: Integers,
    rows: Words,
    n_updates: int,
    in_order: bool,
    seed: int,
) -> None: ...
