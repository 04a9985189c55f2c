"""Whether copies of a black box, in other processes, would do what the original does."""

import hashlib
import math
import os
import pickle
import random
import signal
import threading
import time
from typing import Any, NamedTuple

import numpy as np

from edakit.base import memory
from edakit.base.types import Numbers
from edakit.problems import BlackBox

#: Options of joblib.Parallel. A backend that the user has chosen overrules only the second.
PROCESSES: dict[str, str] = {}
RATHER_THREADS = {"prefer": "threads"}
ONLY_THREADS = {"require": "sharedmem"}
_LARGE_ARRAY = 2**16  # bytes; such data is taken to be constant


class Answers(NamedTuple):
    """The scores of the points from `start` on, up to any `error`."""

    start: int
    scores: list[float | None]
    seconds: float
    error: BaseException | None


def call(box: BlackBox, start: int, points: Numbers, seconds: float = math.inf) -> Answers:
    """Evaluate here, until `seconds` have passed.

    An exception is handed back, so that what has finished beside it is not lost.
    """
    began, error = time.perf_counter(), None
    scores: list[float | None] = []
    try:
        if box.vectorized:
            scores = box.call(points)
        else:
            box.call_each(points, scores, began + seconds)
    except BaseException as caught:
        error = caught
    return Answers(start, scores, time.perf_counter() - began, error)


def call_in_worker(box: BlackBox, start: int, points: Numbers, home: int, limit: float) -> Answers | slice:
    """Return the answers; or the points' places, if a copy cannot bring back all that has happened."""
    with memory.memory_limit(limit):
        if os.getpid() == home:
            return call(box, start, points)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, lambda *_: None)  # the run decides what Ctrl-C ends
        before, answers = state(box.f), call(box, start, points)
    try:
        pickle.loads(_dumps(answers.error))
    except Exception:
        before = None
    return answers if before is not None and before == state(box.f) else slice(start, start + len(points))


def pool(count: int, **options: Any) -> Any:
    """Return a joblib.Parallel that yields answers as they come. All pools share their processes."""
    from joblib import Parallel  # slow to import

    return Parallel(count, return_as="generator_unordered", mmap_mode="c", **options)


def first_call(box: BlackBox, point: Numbers, count: int) -> tuple[Answers, dict[str, str]]:
    """Evaluate one point here, and return with it how `count` workers may go on.

    Copies of a random generator would repeat its noise, and a worker imports modules afresh, without
    what the program has set in them. So `f` must keep no state, and give the same value there.
    """
    from joblib import delayed

    before, answers = state(box.f), call(box, 0, point)
    if before is None or before != state(box.f):
        return answers, ONLY_THREADS
    if box.noisy or answers.error is not None:
        return answers, RATHER_THREADS
    try:
        (copied,) = pool(count)([delayed(call_in_worker)(box, 0, point, os.getpid(), memory.limit())])
    except Exception:  # such as a module that only this process can import
        return answers, RATHER_THREADS
    return answers, PROCESSES if isinstance(
        copied, Answers
    ) and copied.scores == answers.scores else RATHER_THREADS


def state(thing: object) -> bytes | None:
    """Return a digest of a pickle and of the global generators, or None if there can be no pickle."""
    try:
        pickled = _dumps((thing, random.getstate(), np.random.get_state()))  # noqa: NPY002
    except Exception:  # whatever the user's objects raise
        return None
    return hashlib.sha256(pickled).digest()


def _dumps(thing: Any) -> bytes:
    import cloudpickle

    return bytes(cloudpickle.dumps(thing, 5, lambda data: memoryview(data).nbytes < _LARGE_ARRAY))
