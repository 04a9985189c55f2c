"""The models and the evidence of the UAI inference competitions, and toulbar2's variant of logarithms."""

import os
from collections.abc import Iterator, Mapping

import numpy as np

from edakit.base import checks
from edakit.base.ragged import Ragged
from edakit.base.types import Floats, Integers
from edakit.io.printing import print_line, print_rows
from edakit.io.tokens import INTEGER, FormatError, Tokens
from edakit.problems import AdditiveFunction
from edakit.problems.tables import FlatTables

_MAX_STATES = 10**6
LG_COMMENT = "# format: lg"
# toulbar2 cannot read "-inf". It takes a logarithm below -1e38 for that of 0.
_LOWEST_LOG, _LOG_OF_ZERO = -1e38, -1e39


def read_uai(tokens: Tokens) -> AdditiveFunction:
    """Read a product of tables, as the sum of their natural logarithms. Nothing is normalised."""
    scopes, states, entries = _read_tables(tokens)
    weights = entries.reals("a weight")
    entries.expect(weights >= 0, "a weight of at least 0 (logarithms need the format 'lg')")
    with np.errstate(divide="ignore"):
        return AdditiveFunction(scopes, FlatTables(states, np.log(weights)), sense="max", n=len(states))


def read_lg(tokens: Tokens) -> AdditiveFunction:
    """Read the layout of UAI, in which each entry is already a natural logarithm."""
    scopes, states, entries = _read_tables(tokens)
    is_zero = entries.starting_with("-")
    is_zero[is_zero] = [
        entries.word(i).lower() in ("-inf", "-infinity") for i in np.flatnonzero(is_zero).tolist()
    ]
    logs = np.full(len(entries), -np.inf)
    logs[~is_zero] = entries[~is_zero].reals("a logarithm or -inf")
    logs[logs < _LOWEST_LOG] = -np.inf
    return AdditiveFunction(scopes, FlatTables(states, logs), sense="max", n=len(states))


def _read_tables(tokens: Tokens) -> tuple[Ragged, Integers, Tokens]:
    """Return the scopes, the numbers of states, and the entries of all tables end to end."""
    if tokens.word(0).upper() not in ("MARKOV", "BAYES"):
        tokens.fail(0, f"expected 'MARKOV' or 'BAYES', but found {tokens.show_line(0)}")
    _require(tokens, 2)
    n = tokens.n_variables(1)
    _require(tokens, n + 3)
    states = tokens[2 : n + 2].integers("a number of states", 1, _MAX_STATES).copy()
    n_factors = tokens.integer(n + 2, "a number of factors", 0)
    _require(tokens, n + 3 + 3 * n_factors)
    heads = _list_heads(tokens, n + 3, n_factors, n)
    members = tokens[np.delete(np.arange(heads[0], heads[-1]), heads[:-1] - heads[0])]
    scopes = Ragged.from_lengths(np.diff(heads) - 1, members.integers("a variable", 0, n - 1))
    keys = np.sort(scopes.row_of_items() * n + scopes.items)
    repeated = keys[1:][keys[1:] == keys[:-1]]
    if repeated.size:
        tokens.fail(heads[repeated[0] // n], f"the scope repeats the variable {repeated[0] % n}")
    sizes = np.minimum(scopes.reduce(np.add, np.log2(states[scopes.items]), 0), 40)
    sizes = np.rint(np.exp2(sizes)).astype(np.int64)
    places = heads[-1] + np.cumsum(np.append(0, sizes + 1))
    present = tokens[places[:-1][places[:-1] < len(tokens)]]
    wrong = (present.kinds != INTEGER) | (present.values != sizes[: len(present)])
    if wrong.any():
        present.expect(~wrong, f"the size {sizes[wrong.argmax()]} of table {wrong.argmax()}")
    _require(tokens, places[-1])
    if places[-1] < len(tokens):
        tokens.fail(places[-1], "expected the end of the file after the last table")
    return scopes, states, tokens[np.delete(np.arange(places[0], places[-1]), places[:-1] - places[0])]


def read_evidence(path: str | os.PathLike[str]) -> dict[int, int]:
    """Read a UAI evidence file as ``{variable: state}``.

    It holds a count and as many pairs; in the layout of 2010, a 1 for the number of samples comes first.
    """
    tokens = Tokens.from_file(path)
    numbers = tokens.integers("an integer", 0, checks.MAX_VARIABLES).tolist()
    first, rest = tokens.split_line()
    second = rest.split_line()[0]  # a count with its pairs there makes the first line the number of samples
    has_samples = len(first) == 1 and len(second) > 1 and len(second) == 1 + 2 * numbers[1]
    start = 1 if has_samples or len(numbers) != 1 + 2 * numbers[0] else 0
    if start and (numbers[0] != 1 or len(numbers) < 2 or len(numbers) != 2 + 2 * numbers[1]):
        tokens.fail(0, "expected one sample: a count, and as many pairs of a variable and its state")
    evidence: dict[int, int] = {}
    for place in range(start + 1, len(numbers), 2):
        if evidence.setdefault(numbers[place], numbers[place + 1]) != numbers[place + 1]:
            tokens.fail(place, f"variable {numbers[place]} is given two different states")
    return evidence


def write_uai(problem: AdditiveFunction) -> Iterator[bytes]:
    """Yield the exponentials of the tables. An offset becomes a table of no variables."""
    scopes, starts, logs = _log_tables(problem)
    yield from _print_tables(problem.states, scopes, starts, _exponentials(logs))


def write_lg(problem: AdditiveFunction) -> Iterator[bytes]:
    """Yield the tables as they are. An offset becomes a table of no variables."""
    scopes, starts, logs = _log_tables(problem)
    finite = logs[logs > -np.inf]
    if problem.terms.scores.dtype == np.int64 and np.abs(finite).max(initial=0) >= 2**53:
        raise FormatError("it stores floats, which lose integers from 2**53 on")
    if finite.min(initial=0) < _LOWEST_LOG:
        raise FormatError(f"the value {finite.min()} would forbid its state, as any below {_LOWEST_LOG} does")
    yield from _print_tables(problem.states, scopes, starts, np.maximum(logs, _LOG_OF_ZERO))


def _log_tables(problem: AdditiveFunction) -> tuple[Ragged, Integers, Floats]:
    """Return the scopes, where the table of each starts, and the tables end to end."""
    if problem.sense != "max":
        raise FormatError(
            "its sense is always 'max'; negate the problem, as in "
            "AdditiveFunction(p.scopes, [-t for t in p.tables], sense='max', n=p.n, offset=-p.offset)"
        )
    if problem.states.max() > _MAX_STATES:
        raise FormatError(f"a variable has more states than the limit of {_MAX_STATES}")
    terms = problem.terms.as_tables()
    scopes, starts = terms.scopes, terms.score_starts
    logs = np.where(problem.forbidden_cells(), -np.inf, terms.scores)
    if problem.offset:
        scopes = Ragged.from_lengths(np.append(scopes.lengths, 0), scopes.items)
        starts, logs = np.append(starts, starts[-1] + 1), np.append(logs, problem.offset)
    return scopes, starts, logs


def _print_tables(states: Integers, scopes: Ragged, starts: Integers, entries: Floats) -> Iterator[bytes]:
    yield print_line("MARKOV") + print_line(len(states))
    yield from print_rows(np.array([0, len(states)]), states)
    yield print_line(len(scopes))
    yield from print_rows(scopes.starts, scopes.items, before=scopes.lengths)
    yield b"\n"
    yield from print_rows(starts, entries, before=np.diff(starts))


def print_evidence(evidence: Mapping[int, int]) -> bytes:
    """Return one sample, without the count of samples of 2010."""
    checks.instance("evidence", evidence, Mapping, "a dict {variable: state}")
    numbers = []
    for variable, state in evidence.items():
        numbers.append(checks.integer("a key of evidence", variable, 0, checks.MAX_VARIABLES - 1))
        numbers.append(checks.integer(f"evidence[{variable}]", state, 0, _MAX_STATES - 1))
    return print_line(len(evidence), *numbers)


def _exponentials(logs: Floats) -> Floats:
    """Return the weights whose logarithms are closest, so that a model that was read is written exactly."""
    with np.errstate(all="ignore"):
        weights: Floats = np.exp(logs)
        errors = np.where(logs == -np.inf, 0, np.abs(np.log(weights) - logs))
        missed = np.flatnonzero(errors)
        for neighbours in [np.nextafter(weights[missed], side) for side in (0, np.inf)]:
            misses = np.abs(np.log(neighbours) - logs[missed])
            better = misses < errors[missed]
            weights[missed[better]], errors[missed[better]] = neighbours[better], misses[better]
    largest = np.abs(logs[logs > -np.inf]).max(initial=0)
    if errors.max(initial=0) > 1e-9 * largest:
        raise FormatError(
            f"it stores exp(value), which loses the value {logs[errors.argmax()]}; "
            "scale the tables so that the largest magnitude is between 1e-6 and 700"
        )
    return weights


def _require(tokens: Tokens, count: int) -> None:
    if len(tokens) < count:
        tokens.fail(-1, "the file ends too early")


def _list_heads(tokens: Tokens, first: int, count: int, n: int) -> Integers:
    """Return where each of a series of lists starts with its length, and where the last ends."""
    heads, kinds, values = [first], tokens.kinds.data, tokens.values.data
    for _ in range(count):
        head = heads[-1]
        if head >= len(kinds) or kinds[head] != INTEGER or not 0 <= values[head] <= n:
            _require(tokens, head + 1)
            tokens[head : head + 1].expect(np.zeros(1, bool), f"the size of a scope, from 0 to {n}")
        heads.append(head + 1 + values[head])
    _require(tokens, heads[-1])
    return np.array(heads)
