from edakit.algorithms.constraints.tree import Tree
from edakit.base.types import Bits

def search(
    tree: Tree, position: Bits, found: Bits, needed: int, allowance: float, step: int, max_work: int
) -> tuple[int, int, bool]: ...
