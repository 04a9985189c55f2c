"""Finds a file's format, and calls its reader."""

import os
from collections.abc import Callable
from pathlib import PurePath

from edakit.base import checks
from edakit.base.types import Sense
from edakit.io import dimacs, maxcut, qubo, spinglass, uai
from edakit.io.tokens import WORD, FormatError, Tokens
from edakit.problems import AdditiveFunction

FORMATS: dict[str, Callable[..., AdditiveFunction]] = {
    "cnf": dimacs.read_cnf,
    "wcnf": dimacs.read_wcnf,
    "spinglass": spinglass.read_spinglass,
    "maxcut": maxcut.read_maxcut,
    "qubo": qubo.read_qbsolv,
    "orlib": qubo.read_orlib,
    "biqmac": qubo.read_biqmac,
    "uai": uai.read_uai,
}
_EXTENSIONS = {
    ".cnf": "cnf",
    ".wcnf": "wcnf",
    ".sg": "spinglass",
    ".gsg": "spinglass",
    ".mc": "maxcut",
    ".qubo": "qubo",
    ".sparse": "biqmac",
    ".uai": "uai",
}


def read(
    path: str | os.PathLike[str],
    format: str | None = None,
    *,
    sense: Sense | None = None,
    index: int | None = None,
) -> AdditiveFunction:
    """Read a problem from a text file, which may be compressed.

    Parameters
    ----------
    path : str or path
    format : {"cnf", "wcnf", "spinglass", "maxcut", "qubo", "orlib", "biqmac", "uai"}, optional
        Needed if neither the header nor the extension tells the objective.
    sense : {"min", "max"}, optional
        For the format "qubo", which does not say; by default "min".
    index : int, optional
        For the format "orlib", which holds several problems; by default 0, the first.

    Raises
    ------
    FormatError
        A `ValueError` that names the file and the line at fault.
    """
    if format is not None:
        checks.choice("format", format, FORMATS)
    tokens = Tokens.from_file(path)
    format = format or _detect(tokens)
    options = {}
    for name, value, owner in ("sense", sense, "qubo"), ("index", index, "orlib"):
        if value is not None:
            if format != owner:
                raise ValueError(f"{name} applies to the format {owner!r}, but {tokens.path} is {format!r}")
            options[name] = value
    try:
        return FORMATS[format](tokens, **options)
    except OverflowError as error:
        raise FormatError(f"{tokens.path}: {error}") from None


def _detect(tokens: Tokens) -> str:
    first, rest = tokens.split_line()
    if first.word(0) == "p" and first.word(1) in ("cnf", "wcnf", "qubo"):
        return first.word(1)
    if first.word(0).upper() in ("MARKOV", "BAYES"):
        return "uai"
    if spinglass.header_field(first):
        return "spinglass"
    name = PurePath(tokens.path.lower())
    extension = name.with_suffix("").suffix if name.suffix in (".gz", ".xz", ".bz2", ".zst") else name.suffix
    if extension in _EXTENSIONS:
        return _EXTENSIONS[extension]
    if tokens[tokens.starting_with("h")].word(0) == "h":
        return "wcnf"
    if first.kinds[0] == WORD:
        tokens.fail(0, f"{tokens.show_line(0)} starts none of the formats {', '.join(FORMATS)}")
    lengths = len(first), len(rest.split_line()[0])
    if lengths == (1, 2):
        return "orlib"
    candidates = {2: "maxcut, spinglass or biqmac", 3: "spinglass or wcnf"}.get(len(first), "wcnf")
    raise FormatError(
        f"{tokens.path}: the content does not tell the objective; give a format, such as {candidates}"
    )
