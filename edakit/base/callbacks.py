"""Users' functions that watch an iteration, and may end it."""

import reprlib
from collections.abc import Callable
from typing import TypeVar

import numpy as np

State = TypeVar("State")


def require_callable(name: str, function: object) -> None:
    """Check that the argument `name` is a function or None."""
    if function is not None and not callable(function):
        raise TypeError(f"{name} must be a function, not {reprlib.repr(function)}")


def says_stop(callback: Callable[[State], object], state: State) -> bool:
    """Return whether the callback returns True or raises StopIteration, as in SciPy."""
    try:
        answer = callback(state)
    except StopIteration:
        return True
    return answer is True or answer is np.True_
