"""The memory limit: what would need more is refused before it is allocated."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from numpy.typing import DTypeLike

from edakit.base import checks
from edakit.base.types import Numbers

_limit = ContextVar("memory_limit", default=4e9)


class TooLargeError(MemoryError, ValueError):
    """A job needs more than the `memory_limit`."""


@contextmanager
def memory_limit(n_bytes: float) -> Iterator[None]:
    """Set the memory that one job may take inside a ``with`` block. The default is 4e9 bytes."""
    token = _limit.set(checks.real("memory_limit", n_bytes, 1))
    try:
        yield
    finally:
        _limit.reset(token)


def limit() -> float:
    """Return the bytes that one job may take."""
    return _limit.get()


def fits(n_bytes: float) -> bool:
    """Return whether `n_bytes` is within the limit."""
    return n_bytes <= _limit.get()


def require(n_bytes: float, job: str, alternative: str) -> None:
    """Refuse a `job` that needs more than the limit, and name the `alternative`."""
    if not fits(n_bytes):
        raise TooLargeError(
            f"{job} needs {n_bytes / 1e9:.3g} GB, above the memory limit of {_limit.get() / 1e9:.3g} GB; "
            f"{alternative}, or raise the memory_limit"
        )


def aligned_empty(size: int, dtype: DTypeLike = np.float64) -> Numbers:
    """Return an array of 8-byte items that starts on a cache line, which no vector then straddles."""
    room = np.empty(size + 8, dtype)
    start = -room.ctypes.data // 8 % 8
    return room[start : start + size]
