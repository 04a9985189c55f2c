"""The worker threads of a run."""

from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import TYPE_CHECKING, Self, TypeVar

from edakit.base import checks

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Task = TypeVar("Task")
Answer = TypeVar("Answer")


def count_workers(workers: int) -> int:
    """Check the argument `workers`, and turn -1 into all that joblib has."""
    if checks.integer("workers", workers, -1, 4096) == 0:
        raise ValueError("workers must be at least 1, or -1 for all cores")
    if workers > 0:
        return int(workers)
    from joblib import effective_n_jobs  # slow to import

    return int(effective_n_jobs(-1))


class Workers:
    """`count` threads that live for one ``with`` block. One of them is the calling thread."""

    def __init__(self, count: int = 1) -> None:
        self.count = count_workers(count)
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        if self.count > 1:
            from concurrent.futures import ThreadPoolExecutor

            self._pool = ThreadPoolExecutor(self.count - 1)
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def map(self, function: Callable[[Task], Answer], tasks: Sequence[Task]) -> list[Answer]:
        """Return the answers in order. Each task sees the caller's halt condition and memory limit."""
        if self._pool is None or len(tasks) < 2:
            return list(map(function, tasks))
        # The caller takes tasks from the end. If it slept, short tasks would often be woken on one core.
        futures = [self._pool.submit(copy_context().run, function, task) for task in tasks[:-1]]
        try:
            own = [function(tasks[-1])]
            while futures and futures[-1].cancel():
                futures.pop()
                own.append(function(tasks[len(futures)]))
            return [future.result() for future in futures] + own[::-1]
        finally:
            for future in futures:
                future.cancel()
