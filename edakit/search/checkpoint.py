"""A run's file, from which the same call carries on.

It is a saved `Result` with more in it. On an additive problem, that is the state after a generation. A run
on a black box is replayed from its journal instead, which works even in the middle of a climb.
"""

import math
import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from edakit.base import checks, storage
from edakit.base.types import Seed
from edakit.bits.rows import from_keys, unpack
from edakit.problems import BlackBox, Problem
from edakit.search.algorithm import Algorithm
from edakit.search.driver import Driver, integer_seed
from edakit.search.journal import Journal
from edakit.search.limits import TIME_LIMIT, Clock
from edakit.search.result import Result

SLOW_CALL = 0.005  # seconds, from which each call is saved
_WORK_PER_WRITE = 20


class Checkpoint:
    """Reads the file if there is one, and refuses that of another run."""

    def __init__(
        self,
        path: storage.PathLike,
        problem: Problem,
        algorithm: Algorithm | None,
        rng: Seed,
        x0: ArrayLike | None,
    ) -> None:
        checks.instance("checkpoint", path, cast(type, str | os.PathLike), "a path")
        self._path, self._result = (
            Path(path).absolute(),
            cast(Result | None, None),
        )  # f may change the directory
        first = None if x0 is None else np.atleast_2d(checks.bits("x0", x0, problem.n))
        self._run: dict[str, Any] = {
            "problem": storage.digest(problem.identity()),
            "x0": storage.digest(first),
            "algorithm": algorithm,
            "seed": integer_seed(rng),
            "chosen": None,  # the default algorithm, which a larger time limit must not change
            "elapsed": 0.0,
            "generation": -1,
            "state": None,
            "journal": Journal(),
        }
        if os.path.exists(path):
            self._resume(
                storage.read(path), ("problem", "algorithm", "x0", *(() if rng is None else ("seed",)))
            )
        self.algorithm: Algorithm | None = algorithm or self._run["chosen"]
        self.seed: int = self._run["seed"]
        retried = isinstance(problem, BlackBox) and problem.on_error == "raise"
        self._known = self._run["journal"].by_point(with_failures=not retried)
        self._saved_at, self._write_seconds, self._write_work = time.perf_counter(), 0.0, 0.0

    def _resume(self, stored: dict[str, Any], compared: tuple[str, ...]) -> None:
        if "run" not in stored:
            raise ValueError(f"{self._path} is a saved result, not a checkpoint; choose another path")
        for name in compared:
            old, new = stored["run"][name], self._run[name]
            if old != new and storage.digest(old) != storage.digest(new):
                raise self._refusal(f"it has another {name}")
        self._run, self._result = stored["run"], stored["result"]

    def _refusal(self, cause: str) -> ValueError:
        return ValueError(f"the checkpoint {self._path} is of another run: {cause}")

    def begin(self, driver: Driver) -> None:
        """Bring a new driver to the stored state. A new file is written at once, in case it cannot be."""
        self._driver, self._replayed = driver, (self._run["generation"], self._run["elapsed"])
        if isinstance(driver.problem, BlackBox) and not driver.problem.noisy:
            self._check_function(driver.problem)
        if self._run["state"] is not None:
            driver.restore(**self._run["state"])
        if self._run["algorithm"] is None:
            self._run["chosen"] = driver.algorithm
        if os.path.exists(self._path):
            self._turn_back_the_clock()
        else:
            self.write()

    def _check_function(self, box: BlackBox) -> None:
        """Only a call can tell whether a function of the same name has other data."""
        scores = {key: own[0] for key, own in self._known.items() if own[0] is not None}
        for key in dict.fromkeys(pick(scores, key=scores.__getitem__) for pick in (max, min) if scores):
            point, old = unpack(from_keys([key], box.n), box.n, np.uint8), scores[key]
            now = box.call(point)[0]
            if now is None or now == old or (isinstance(old, float) and math.isclose(now, old, rel_tol=1e-9)):
                continue
            if box.call(point)[0] == now:  # or else f is not repeatable, and nothing can be told
                raise self._refusal(f"f gave {box.signed(old)} for a point, and now gives {box.signed(now)}")

    def _turn_back_the_clock(self) -> None:
        self._driver.limits.clock = Clock(self._replayed[1])

    def recall(self, keys: list[bytes]) -> dict[int, float | None]:
        """Return the scores that the journal still has for some of the points, by their places."""
        known = self._known
        found = {place: known[key].pop() for place, key in enumerate(keys) if known.get(key)} if known else {}
        if found:
            self._turn_back_the_clock()
        return found

    def note(self, keys: list[bytes], scores: list[float | None], seconds: float) -> None:
        """Take the answers of a call. A slow one is saved, unless writing is slower still."""
        self._run["journal"].add(keys, scores)
        unsaved = time.perf_counter() - self._saved_at
        if self._is_due() or (
            seconds >= SLOW_CALL * max(len(keys), 1) and max(seconds, unsaved) >= self._write_work / 2
        ):
            self.save()

    def after_step(self) -> None:
        """Save, if enough work has been done since the last time."""
        if (
            self._run["state"] is None
            and self._driver.record.nit <= self._replayed[0] >= 0
            and not self._known
        ):
            self._turn_back_the_clock()  # an algorithm without a stored state is replayed too
        elif self._is_due():
            self.save()

    def _is_due(self) -> bool:
        return time.perf_counter() - self._saved_at >= _WORK_PER_WRITE * self._write_seconds

    def save(self, result: Result | None = None) -> None:
        """Write the state between two steps. That of a run which is behind the stored one is left out."""
        driver = self._driver
        result = result or (driver.result() if driver.has_result else None)
        if result is not None and (
            self._result is None or self._progress(result) >= self._progress(self._result)
        ):
            self._result = result
            if not driver.was_cut_short:
                self._run |= {"generation": driver.record.nit, "state": driver.state()}
        self._run["elapsed"] = driver.limits.clock()
        self.write()

    def _progress(self, result: Result) -> tuple[int, float]:
        return result.nfev, self._driver.problem.signed(result.fun)

    def write(self) -> None:
        """Write the journal, with the last state that was saved."""
        began, worked = time.perf_counter(), time.thread_time()
        storage.write(self._path, {"result": self._result, "run": self._run})
        self._saved_at, self._write_work = time.perf_counter(), time.thread_time() - worked
        self._write_seconds = self._saved_at - began

    def finish(self, result: Result) -> Result:
        """Save the result. If time ran out before the run had caught up, return the stored one."""
        self.save(result)
        stored = cast(Result, self._result)
        if stored is result or result.status != TIME_LIMIT.status:
            return result
        return replace(stored, status=result.status, message=result.message, algorithm=result.algorithm)
