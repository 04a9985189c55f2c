"""The command ``edakit``."""

import argparse
import json
import math
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

import edakit as ek

_ALGORITHMS: dict[str, Callable[..., ek.Algorithm]] = {
    "sga": ek.SGA,
    "umda": ek.UMDA,
    "fda": ek.FDA,
    "rsklh": ek.RSKLH,
    "imklh": ek.IMKLH,
    "walksat": ek.Walksat,
}
_BUILT_IN: dict[str, Callable[..., ek.AdditiveFunction]] = {
    r"rh([0-9]+)_([0-9]+)": ek.problems.hoens_ising,
    r"kauffman([0-9]+)": ek.problems.hoens_kauffman,
    r"onemax([0-9]+)": ek.problems.onemax,
    r"deceptive([0-9]+)_([0-9]+)": ek.problems.deceptive,
    r"deceptive_grid([0-9]+)": ek.problems.deceptive_grid,
}
_EXAMPLES = "rh15_4, kauffman200, onemax1000, deceptive100_5 or deceptive_grid15"
_JSON_FIELDS = "fun optimal feasible status message nit nfev nfev_best counters elapsed seed version"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"edakit: error: {' '.join(message.splitlines())}\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command. The exit status is 0 after a run, 2 for bad input and 130 after Ctrl-C."""
    parser = _parser()
    options = parser.parse_args(arguments)
    try:
        with ek.memory_limit(options.memory_limit * 1e9):
            result = _solve(options)
    except KeyboardInterrupt as interrupt:
        if so_far := getattr(interrupt, "result", None):
            _print(_report(so_far, options.json))
        return 130
    except OSError as error:
        parser.error(f"{error.filename}: {error.strerror}")
    except (ValueError, TypeError, OverflowError, MemoryError) as error:
        parser.error(str(error) or "out of memory")
    _print(_report(result, options.json))
    return 0


def _print(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:  # as under "| head"; Python would try again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _parser() -> _Parser:
    parser = _Parser(prog="edakit", description=ek.__doc__)
    parser.add_argument("--version", action="version", version=f"edakit {ek.__version__} ({ek.SIMD_LEVEL})")
    commands = parser.add_subparsers(dest="command", required=True)
    summary = "search for the best point of a problem"
    add = commands.add_parser("solve", help=summary, description=summary).add_argument
    add("problem", metavar="PROBLEM", help=f"a file, or a built-in name such as {_EXAMPLES}")
    add("--format", choices=ek.io.FORMATS, type=str.lower, help="if the file does not tell")
    add("--sense", choices=("min", "max"), help="for the format qubo (default: min)")
    add("--index", type=int, metavar="I", help="for the format orlib: which problem, from 0 (default: 0)")
    add("--algorithm", choices=_ALGORITHMS, type=str.lower, help="default: one that suits the problem")
    add("--seed", type=int, metavar="S", help="default: a random one, which is printed")
    add("--target", type=_number, metavar="V", help="end at a value this good")
    add("--time-limit", type=float, metavar="SECONDS", help="default: end when the search stops improving")
    add("--max-generations", type=int, metavar="G")
    add("--workers", type=int, default=1, metavar="W", help="threads for local search (default: 1)")
    add("--memory-limit", type=float, default=4, metavar="GB", help="default: 4")
    add("--json", action="store_true", help="print the result as JSON")
    return parser


def _number(text: str) -> float:
    try:
        return int(text) if text.lstrip("+-").isdigit() else float(text)  # a large integer must stay exact
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number") from None


def _solve(options: argparse.Namespace) -> ek.Result:
    return ek.solve(
        _load(options),
        _ALGORITHMS[options.algorithm]() if options.algorithm else None,
        rng=options.seed,
        target=options.target,
        time_limit=options.time_limit,
        max_generations=options.max_generations,
        workers=options.workers,
    )


def _load(options: argparse.Namespace) -> ek.AdditiveFunction:
    if os.path.exists(options.problem):
        return ek.read(options.problem, options.format, sense=options.sense, index=options.index)
    for pattern, build in _BUILT_IN.items():
        if match := re.fullmatch(pattern, options.problem):
            if (options.format, options.sense, options.index) != (None, None, None):
                raise ValueError(
                    f"--format, --sense and --index apply to files, but {options.problem} is none"
                )
            return build(*map(int, match.groups()))
    raise ValueError(f"{options.problem}: no such file, nor a built-in name such as {_EXAMPLES}")


def _report(result: ek.Result, as_json: bool) -> str:
    if as_json:
        fields = {name: getattr(result, name) for name in _JSON_FIELDS.split()}
        fields["fun"] = result.fun if math.isfinite(result.fun) else None
        return json.dumps({"x": result.x.tolist(), **fields, "algorithm": repr(result.algorithm)})
    quality = "proven optimal" if result.optimal else "the best found" if result.feasible else "infeasible"
    value = result.fun if isinstance(result.fun, int) else f"{result.fun:.12g}"
    return "\n".join(
        [
            f"value      {value} ({quality})",
            f"x          {(result.x + ord('0')).astype('u1').tobytes().decode()}",
            f"algorithm  {result.algorithm!r}",
            f"seed       {result.seed}",
            f"work       {result.nit + 1} generations, {result.nfev} evaluations, {result.elapsed:.2f} s",
            f"end        {result.message}",
        ]
    )
