"""The three QUBO formats: qbsolv, OR-Library and Biq Mac."""

import numpy as np

from edakit.base import checks
from edakit.base.types import Sense
from edakit.io.tokens import Tokens
from edakit.io.triples import read_counted, read_triples
from edakit.problems import Qubo
from edakit.problems.matrices import Entries

_HEADER = "p qubo TOPOLOGY VARIABLES DIAGONALS COUPLERS"


def read_qbsolv(tokens: Tokens, sense: Sense = "min") -> Qubo:
    """Read a header, and entries that count from 0 and add once each."""
    header, body = tokens.split_line()
    header.expect_line(_HEADER, *((6,) if (header.word(0), header.word(1)) == ("p", "qubo") else ()))
    entries = read_triples(body, header.n_variables(3), first=0, diagonal=True)
    n_diagonals = int(np.count_nonzero(entries.rows == entries.columns))
    header.expect_count(header.integer(4, "a count", 0), n_diagonals, "diagonal entries")
    header.expect_count(header.integer(5, "a count", 0), len(entries.rows) - n_diagonals, "couplers")
    return Qubo(entries, sense=sense)


def read_biqmac(tokens: Tokens) -> Qubo:
    """Read one triangle of a symmetric matrix, to be minimised."""
    return Qubo(_symmetric(tokens), sense="min")


def read_orlib(tokens: Tokens, index: int = 0) -> Qubo:
    """Read one of several problems, each a triangle of a symmetric matrix to be maximised."""
    header, rest = tokens.split_line()
    header.expect_line("PROBLEMS", 1)
    n_problems = header.integer(0, "a number of problems", 1)
    starts = np.flatnonzero(np.diff(rest.lines, prepend=0))
    starts = np.append(starts[(np.diff(starts, append=len(rest)) == 2) | (starts == 0)], len(rest))
    checks.integer("index", index, 0, n_problems - 1)
    # A damaged line may look like the start of a problem, so the problems before this one are checked too.
    matrices = [_symmetric(rest[starts[i] : starts[i + 1]]) for i in range(min(index + 1, len(starts) - 1))]
    header.expect_count(n_problems, len(starts) - 1, "problems")
    return Qubo(matrices[index], sense="max")


def _symmetric(tokens: Tokens) -> Entries:
    half = read_counted(tokens, diagonal=True)
    mirrored = half.where(half.rows != half.columns)
    return Entries(
        half.n,
        np.concatenate([half.rows, mirrored.columns]),
        np.concatenate([half.columns, mirrored.rows]),
        np.concatenate([half.values, mirrored.values]),
    )
