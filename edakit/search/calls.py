"""The calls of a black box: in this thread, or through joblib."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

from edakit.base import memory
from edakit.base.types import Numbers
from edakit.problems import BlackBox

_TASK_SECONDS = 0.005  # so that sending a task takes a small share of its time


class Answers(NamedTuple):
    """The scores of the points from `start` on, up to any `error`."""

    start: int
    scores: list[float | None]
    seconds: float
    error: Exception | None


class Calls:
    """`count` workers for one ``with`` block.

    They are processes, unless the first call shows that `f` cannot be copied or keeps state. Copies
    of a random generator, for one, would give the same noise again and again.
    """

    def __init__(self, box: BlackBox, count: int) -> None:
        self._box, self._count, self._stack = box, count, ExitStack()
        self._parallel: Any = None
        self._seconds_a_point = 1.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: Any) -> None:
        self._stack.__exit__(*details)

    def answers(self, points: Numbers, due: Callable[[], bool]) -> Iterator[Answers]:
        """Yield them as they come. Past the first call, an error or a halt that is `due` ends them."""
        box, start = self._box, 0
        # A failure takes its whole call with it, so such calls must not depend on the workers.
        whole = box.vectorized and (self._count == 1 or box.on_error == "skip")
        while start < len(points) and not (start and due()) and (whole or self._parallel is None):
            before = _state(box) if self._count > 1 and not whole else None
            stop = len(points) if whole else start + 1
            yield (answers := _call(box, start, points[start:stop]))
            if answers.error is not None:
                return
            start = stop
            if self._count > 1 and not whole:
                self._open(in_threads=before is None or before != _state(box))
        if self._parallel is not None and start < len(points):
            yield from self._in_parallel(points, start, due)

    def _open(self, in_threads: bool) -> None:
        from joblib import Parallel  # slow to import

        parallel = Parallel(
            self._count,
            prefer="threads" if in_threads else None,
            return_as="generator_unordered",
            batch_size=1,
            pre_dispatch="n_jobs",
            mmap_mode="c",
        )
        self._parallel = self._stack.enter_context(parallel)

    def _in_parallel(self, points: Numbers, first: int, due: Callable[[], bool]) -> Iterator[Answers]:
        from joblib import delayed

        failed, limit = False, memory.limit()
        share = -(-(len(points) - first) // self._count)

        def tasks() -> Iterator[Any]:
            start = first
            while start < len(points) and not failed and not (start and due()):
                size = (
                    share
                    if self._box.vectorized
                    else min(share, int(_TASK_SECONDS / self._seconds_a_point) + 1)
                )
                yield delayed(_call_within)(limit, self._box, start, points[start : start + size])
                start += size

        for answers in self._parallel(tasks()):
            failed |= answers.error is not None
            self._seconds_a_point = max(answers.seconds / max(len(answers.scores), 1), 1e-7)
            yield answers


def _call(box: BlackBox, start: int, points: Numbers) -> Answers:
    """An exception is handed back, so that what has finished beside it is not lost."""
    began, error = time.perf_counter(), None
    scores: list[float | None] = []
    try:
        for piece in [points] if box.vectorized or len(points) == 1 else points[:, None]:
            scores += box.call(piece)
    except Exception as caught:
        error = caught
    return Answers(start, scores, time.perf_counter() - began, error)


def _call_within(memory_limit: float, box: BlackBox, start: int, points: Numbers) -> Answers:
    with memory.memory_limit(memory_limit):
        return _call(box, start, points)


def _state(box: BlackBox) -> bytes | None:
    """Return a digest of what a process would be sent, or None if that cannot be done."""
    import cloudpickle

    try:
        return hashlib.sha256(cloudpickle.dumps(box.f)).digest()
    except Exception:  # whatever the user's objects raise
        return None
