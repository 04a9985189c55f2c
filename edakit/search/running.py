"""Runs a driver to its end: with workers, a callback, a checkpoint, a progress bar, and an ear for Ctrl-C."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from edakit.base.callbacks import says_stop
from edakit.base.threads import Workers
from edakit.bits.rows import from_keys, unpack
from edakit.search import limits
from edakit.search.calls import Calls
from edakit.search.checkpoint import SLOW_CALL, Checkpoint
from edakit.search.driver import Driver
from edakit.search.result import Result
from edakit.search.terminal import Interrupts, Progress

Callback: TypeAlias = Callable[[Result], object]
_BITS_AT_ONCE = 2**23  # that are unpacked for a black box


@dataclass
class Run:
    """A driver, and all that attends it."""

    driver: Driver
    workers: Workers
    callback: Callback | None
    checkpoint: Checkpoint | None
    interrupts: Interrupts

    def finish(self, show_progress: bool | None) -> Result:
        """Return the result at the end. An exception gets the attribute ``result``."""
        driver, checkpoint = self.driver, self.checkpoint
        if checkpoint is not None:
            checkpoint.begin(driver)
        n_callers = self.workers.count if driver.box is driver.problem else 1
        try:
            with (
                self.workers,
                Calls(driver.box, n_callers, 0.1 if checkpoint is None else SLOW_CALL) as calls,
                Progress(show_progress, driver.limits.evaluations, driver.limits.generations) as progress,
            ):
                self._loop(calls, progress)
            if self.interrupts.requested:
                if checkpoint is not None and driver.has_result:
                    checkpoint.save(driver.result(limits.INTERRUPTED))
                raise KeyboardInterrupt
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) or not hasattr(error, "result"):
                vars(error)["result"] = None
                with suppress(Exception):  # there may be none yet, or the error may stand in its way
                    vars(error)["result"] = driver.result(limits.INTERRUPTED)
            if checkpoint is not None:
                checkpoint.write()
            raise
        return driver.result() if checkpoint is None else checkpoint.finish(driver.result())

    def _due(self) -> bool:
        return self.interrupts.requested or (self.driver.limits.out_of_time() and not self.driver.in_finals)

    def _loop(self, calls: Calls, progress: Progress) -> None:
        driver, is_black_box, last_shown = self.driver, self.driver.by_requests, -1
        while True:
            if self.callback is not None and driver.record.nit > last_shown:
                last_shown = driver.record.nit
                if says_stop(self.callback, driver.result()):
                    driver.end(driver.ending or limits.CALLBACK)
            if not driver.done and self._due() and (driver.has_result or not is_black_box):
                driver.ensure_a_point()
                if self.interrupts.requested:
                    return
                driver.end(limits.TIME_LIMIT)
            if driver.done:
                return
            if not is_black_box:
                driver.step(self.workers, self._due)
            elif driver.requests:
                self._call_black_box(calls, progress)
            else:
                driver.advance(self._due if driver.has_result else None)
            progress.update(driver.record)
            if self.checkpoint is not None and not driver.done:
                self.checkpoint.after_step()

    def _call_black_box(self, calls: Calls, progress: Progress) -> None:
        """Answer waiting requests, in their order, whichever call ends first."""
        driver, checkpoint, n = self.driver, self.checkpoint, self.driver.problem.n
        keys = driver.requests.pending(min(driver.n_left, _BITS_AT_ONCE // n + 1))
        scores = {} if checkpoint is None else checkpoint.recall(keys)
        places = [place for place in range(len(keys)) if place not in scores] if scores else range(len(keys))
        asked = [keys[place] for place in places] if scores else keys
        points, errors = unpack(from_keys(asked, n), n, np.uint8), {}
        try:
            for start, own, seconds, error in calls.answers(points, self._due):
                scores.update(zip(places[start : start + len(own)], own, strict=True))
                if checkpoint is not None:
                    checkpoint.note(asked[start : start + len(own)], own, seconds)
                if error is not None:
                    errors[start] = error
                progress.update(driver.record, len(scores))
        finally:
            order = sorted(scores)
            answered = keys if len(order) == len(keys) else [keys[place] for place in order]
            driver.answer(answered, list(map(scores.__getitem__, order)))
        if errors:
            raise errors[min(errors)]
