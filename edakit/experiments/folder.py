"""The names of trials' files, which change with whatever could change a trial."""

import dataclasses
import functools
import types
from typing import Any

import numpy as np

from edakit.base import storage
from edakit.problems import BlackBox, Problem


def file_stem(problem: Problem, *settings: Any) -> str:
    """Return a digest of the problem and the settings."""
    options = vars(problem) if isinstance(problem, BlackBox) else {}
    return storage.digest([problem.identity(), _traits([options, *settings], 8)])


def _traits(thing: Any, depth: int) -> Any:
    """Open up functions: their code, and the numbers, texts, arrays and functions that they refer to.

    Lists and other objects within them are left out, because they are often logs or caches.
    """
    if not depth:
        return None
    if isinstance(thing, dict):
        return [[str(key), _traits(item, depth - 1)] for key, item in thing.items()]
    if isinstance(thing, list | tuple):
        return [_traits(item, depth - 1) for item in thing]
    if dataclasses.is_dataclass(thing) and not isinstance(thing, type):
        return [type(thing).__name__, _traits(vars(thing), depth)]
    if isinstance(thing, functools.partial):
        return _traits([thing.func, thing.args, thing.keywords], depth)
    if isinstance(thing, types.FunctionType):
        code = thing.__code__
        used = [*map(_contents, thing.__closure__ or ()), *map(thing.__globals__.get, code.co_names)]
        plain = [one for one in used if isinstance(one, _PLAIN)]
        return _traits([code.co_code.hex(), code.co_names, code.co_consts, thing.__defaults__, plain], depth)
    return thing.identity() if isinstance(thing, Problem) else thing


def _contents(cell: types.CellType) -> Any:
    return cell.cell_contents if cell != types.CellType() else None


_PLAIN = int, float, str, tuple, np.generic, np.ndarray, types.FunctionType, functools.partial, Problem
