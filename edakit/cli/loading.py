"""The argument PROBLEM: a file or a built-in name."""

import argparse
import os
import re
from collections.abc import Callable

import edakit as ek

_BUILT_IN: dict[str, Callable[..., ek.AdditiveFunction]] = {
    r"rh([0-9]+)_([0-9]+)": ek.problems.hoens_ising,
    r"kauffman([0-9]+)": ek.problems.hoens_kauffman,
    r"onemax([0-9]+)": ek.problems.onemax,
    r"deceptive([0-9]+)_([0-9]+)": ek.problems.deceptive,
    r"deceptive_grid([0-9]+)": ek.problems.deceptive_grid,
}
_EXAMPLES = "rh15_4, kauffman200, onemax1000, deceptive100_5 or deceptive_grid15"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments that name a problem."""
    add = parser.add_argument
    add("problem", metavar="PROBLEM", help=f"a file, or a built-in name such as {_EXAMPLES}")
    add("--format", choices=ek.io.FORMATS, type=str.lower, help="if the file does not tell")
    add("--sense", choices=("min", "max"), help="for the format qubo (default: min)")
    add("--index", type=int, metavar="I", help="for the format orlib: which problem, from 0 (default: 0)")
    add("--evidence", metavar="FILE", help="observed states, in a UAI evidence file")


def load(options: argparse.Namespace) -> ek.AdditiveFunction:
    """Return the problem that the arguments name."""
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


def load_evidence(options: argparse.Namespace, problem: ek.AdditiveFunction) -> dict[int, int]:
    """Return the observed states that the arguments name."""
    evidence = ek.io.read_evidence(options.evidence) if options.evidence else {}
    for variable, state in evidence.items():
        if variable >= problem.n or state >= problem.states[variable]:
            raise ValueError(
                f"{options.evidence}: {options.problem} has no variable {variable} with a state {state}"
            )
    return evidence
