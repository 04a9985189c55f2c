"""Edge lists as rudy writes them: Gset, the DIMACS tori, and Biq Mac's graphs."""

from edakit.io.tokens import Tokens
from edakit.io.triples import read_counted
from edakit.problems import MaxCut


def read_maxcut(tokens: Tokens) -> MaxCut:
    """Read ``n m``, and then `m` lines ``i j weight``."""
    return MaxCut(read_counted(tokens))
