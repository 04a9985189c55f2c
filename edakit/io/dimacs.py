"""DIMACS CNF, and WCNF in its old form and in that of 2022."""

from collections.abc import Iterator

import numpy as np

from edakit.base import checks
from edakit.base.ragged import Ragged
from edakit.base.types import Integers, Numbers
from edakit.io.printing import print_line, print_rows
from edakit.io.tokens import HUGE, INTEGER, FormatError, Tokens, require_memory
from edakit.problems import MaxSat
from edakit.problems.terms import magnitude


def read_cnf(tokens: Tokens) -> MaxSat:
    """Read ``p cnf n m``, and clauses that each end with 0."""
    _require_room_for_clauses(tokens)
    header, body = _before_trailer(tokens).split_line()
    if (header.word(0), header.word(1)) != ("p", "cnf"):
        tokens.fail(0, f"expected 'p cnf VARIABLES CLAUSES', but found {tokens.show_line(0)}")
    header.expect_line("p cnf VARIABLES CLAUSES", 4)
    n, n_clauses = header.n_variables(2), header.integer(3, "a number of clauses", 0)
    literals = body.integers("a literal", -n, n)
    lengths = np.diff(np.flatnonzero(np.append(literals, 0) == 0), prepend=-1) - 1
    # Old files lack the last 0, or have one too many.
    lengths = lengths if lengths[-1] else lengths[:-1]
    if len(lengths) == n_clauses + 1 and not lengths[-1]:
        lengths = lengths[:-1]
    header.expect_count(n_clauses, len(lengths), "clauses")
    return MaxSat(Ragged.from_lengths(lengths, literals[literals != 0]), n=n)


def read_wcnf(tokens: Tokens) -> MaxSat:
    """Read clauses that each start with a weight or ``h``, after ``p wcnf n m top`` in the old form."""
    tokens = _before_trailer(tokens)
    header, body = tokens.split_line() if tokens.word(0) == "p" else (tokens[:0], tokens)
    if header.word(1) == "cnf":
        return read_cnf(tokens)
    _require_room_for_clauses(tokens)
    n = None
    if header:
        header.expect_line("p wcnf VARIABLES CLAUSES [TOP]", *((4, 5) if header.word(1) == "wcnf" else ()))
        n = header.n_variables(2)
    firsts, stops = _weighted_clauses(body)
    heads = body[firsts]
    is_hard = heads.starting_with("h")
    if is_hard.any():  # only a lone h marks a hard clause
        is_hard[is_hard] = np.frombuffer(body.text + b" ", np.uint8)[heads.values[is_hard] + 1] <= ord(" ")
    if len(header) == 5:
        is_hard |= _reach_top(heads, header[4:])
    weights = heads[~is_hard].numbers("a weight or 'h'")
    heads[~is_hard].expect(weights >= 0, "a weight of at least 0")
    is_literal = np.ones(len(body), bool)
    is_literal[firsts] = False
    limit = n or checks.MAX_VARIABLES
    literals = np.zeros(len(body), np.int32)
    literals[is_literal] = body[is_literal].integers("a literal", -limit, limit)
    body.expect(~is_literal | (body.kinds == INTEGER), "a literal")
    if header:
        header.expect_count(header.integer(3, "a number of clauses", 0), len(firsts), "clauses")
    elif len(stops) and stops[-1] == len(body):
        body.fail(-1, "the last clause does not end with 0; is the file cut short?")
    else:  # without a count to check, a lost 0 would turn the next weight into a literal
        doubtful = np.flatnonzero((literals[1:] > 0) & (np.diff(body.lines) > 0))
        if doubtful.size:
            body.fail(doubtful[0], "the clause does not end with 0")
    soft, hard = (
        Ragged.from_slices(literals, firsts[which] + 1, stops[which]) for which in (~is_hard, is_hard)
    )
    return MaxSat(soft, weights, hard=hard, n=n)


def write_cnf(problem: MaxSat) -> Iterator[bytes]:
    """Yield the clauses as they were given."""
    if len(problem._hard) or (problem.weights != 1).any():
        raise FormatError("it has no place for weights or hard clauses; use 'wcnf'")
    yield print_line("p cnf", problem.n, len(problem._soft))
    yield from _print_clauses(problem._soft)


def write_wcnf(problem: MaxSat) -> Iterator[bytes]:
    """Yield the old form, as only its header keeps the number of variables."""
    soft, hard, total = problem._soft, problem._hard, magnitude(problem.weights)
    top = total + 1 if isinstance(total, int) else 2 * total + 1  # rounding may swallow the 1
    yield print_line("p wcnf", problem.n, len(soft) + len(hard), top)
    if isinstance(top, int) and top > checks.INT64_MAX:  # too long for an array, so a mark stands in for it
        mark = -checks.INT64_MAX
        for piece in _print_clauses(hard, np.full(len(hard), mark)):
            yield piece.replace(b"%d" % mark, b"%d" % top)
    else:
        yield from _print_clauses(hard, np.full(len(hard), top))
    yield from _print_clauses(soft, problem.weights)


def _print_clauses(clauses: Ragged, weights: Numbers | None = None) -> Iterator[bytes]:
    return print_rows(clauses.starts, clauses.items, before=weights, after=np.zeros(len(clauses), np.int8))


def _require_room_for_clauses(tokens: Tokens) -> None:
    """Short clauses take more memory than their few tokens suggest. Each has a 0."""
    require_memory(tokens.path, 40 * len(tokens) + 120 * int(np.count_nonzero(tokens.values == 0)))


def _before_trailer(tokens: Tokens) -> Tokens:
    """Cut off the lines ``%`` and ``0`` with which SATLIB's files end."""
    marks = np.flatnonzero(tokens.starting_with("%"))
    return tokens[: marks[0]] if marks.size and marks[0] and len(tokens) - marks[0] <= 2 else tokens


def _weighted_clauses(body: Tokens) -> tuple[Integers, Integers]:
    """Return the positions of each clause's weight and of its closing 0."""
    zeros = np.flatnonzero((body.kinds == INTEGER) & (body.values == 0))
    # A weight may be 0 too, so in a run of zeros the ends of clauses and weights take turns.
    run_starts = np.maximum.accumulate(np.where(np.diff(zeros, prepend=-1) > 1, zeros, -1))
    stops = np.append(zeros[(zeros - run_starts) % 2 == 0], len(body))
    firsts = np.append(0, stops[:-1] + 1)
    if firsts[-1] == len(body) or (firsts[-1] == len(body) - 1 and body.word(len(body) - 1) == "0"):
        return firsts[:-1], stops[:-1]
    return firsts, stops


def _reach_top(weights: Tokens, top: Tokens) -> Numbers:
    """Return which weights make a clause hard. Only these may lie beyond int64."""
    huge = (weights.kinds == HUGE) & (weights.values > 0)
    if top.kinds[0] == HUGE:
        return np.asarray(huge)
    least = top.numbers("the weight of hard clauses")
    top.expect(least > 0, "a positive weight of hard clauses")
    small = weights.kinds < HUGE
    huge[small] = weights[small].numbers("a weight") >= least[0]
    return np.asarray(huge)
