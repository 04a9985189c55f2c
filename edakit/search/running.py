"""Runs a driver to its end: with threads, a callback, a progress bar, and an ear for Ctrl-C."""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from edakit.base.callbacks import says_stop
from edakit.base.threads import Workers
from edakit.bits.rows import from_keys, unpack
from edakit.search import limits
from edakit.search.driver import Driver
from edakit.search.result import Result
from edakit.search.terminal import Interrupts, Progress

Callback: TypeAlias = Callable[[Result], object]
_BITS_AT_ONCE = 2**23  # that are unpacked for a black box


def run(
    driver: Driver,
    n_workers: int,
    callback: Callback | None,
    show_progress: bool | None,
    interrupts: Interrupts,
) -> Result:
    """Return the result at the end. A `KeyboardInterrupt` gets the attribute ``result``."""
    try:
        with (
            Workers(n_workers) as workers,
            Progress(show_progress, driver.limits.evaluations, driver.limits.generations) as progress,
        ):
            _loop(driver, workers, callback, interrupts, progress)
        if interrupts.requested:
            raise KeyboardInterrupt
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["result"] = driver.result(limits.INTERRUPTED) if driver.has_result else None
        raise
    return driver.result()


def _loop(
    driver: Driver, workers: Workers, callback: Callback | None, interrupts: Interrupts, progress: Progress
) -> None:
    is_black_box = driver.box is driver.problem

    def due() -> bool:
        return interrupts.requested or (driver.limits.out_of_time() and not driver.in_finals)

    while not driver.done:
        nit = driver.record.nit
        if not is_black_box:
            driver.step(workers, due)
        elif driver.requests:
            _call_black_box(driver, workers, due, progress)
        else:
            driver.advance(due if driver.has_result else None)
        progress.update(driver.record)
        if callback is not None and driver.record.nit > nit and says_stop(callback, driver.result()):
            driver.end(driver.ending or limits.CALLBACK)
        if not driver.done and due() and (driver.has_result or not is_black_box):
            driver.ensure_a_point()
            if interrupts.requested:
                return
            driver.end(limits.TIME_LIMIT)


def _call_black_box(driver: Driver, workers: Workers, due: Callable[[], bool], progress: Progress) -> None:
    """Answer waiting requests, but after the first call begin none once a halt is `due`."""
    box = driver.box
    keys = driver.requests.pending(min(driver.n_left, _BITS_AT_ONCE // box.n + 1))
    points = unpack(from_keys(keys, box.n), box.n, np.uint8)
    if box.vectorized:  # a failure takes its whole call with it, so the calls must not depend on the workers
        n_calls = min(workers.count, len(keys)) if box.on_error == "raise" else 1
    else:
        n_calls = len(keys)
    spans = list(pairwise(len(keys) * call // n_calls for call in range(n_calls + 1)))
    answered: list[bytes] = []
    scores: list[float | None] = []

    def call(span: tuple[int, int]) -> list[float | None] | StopIteration:
        try:
            return [] if span[0] and due() else box.call(points[span[0] : span[1]])
        except StopIteration as error:  # an iterator would swallow it
            return error

    try:
        for (start, _), answers in zip(spans, workers.map(call, spans), strict=True):
            if isinstance(answers, StopIteration):
                raise answers
            answered += keys[start : start + len(answers)]
            scores += answers
            progress.update(driver.record, len(scores))
    finally:
        driver.answer(answered, scores)
