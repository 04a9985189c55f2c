"""Calls of SciPy's ``linprog`` in a process of their own, which is the only way to end one at once.

The process also keeps HiGHS's stray output, and any crash, from the user. It is started when first needed,
and serves later calls too. It runs this file as a script, so that it need not import edakit.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, cast

_POLL_SECONDS, _PARENT_POLL_SECONDS = 0.01, 0.2


def linprog_here(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the parts of ``linprog``'s result that are needed."""
    from scipy.optimize import linprog

    result = linprog(**arguments)
    answer = {name: result.get(name) for name in ("status", "x", "nit", "mip_node_count")}
    return answer | {name: result[name]["marginals"] for name in ("ineqlin", "eqlin")}


class _Process:
    """Answers one call at a time."""

    def __init__(self) -> None:
        self._popen = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the caller to handle
        )
        self._requests = cast(IO[bytes], self._popen.stdin)
        self._answers = cast(IO[bytes], self._popen.stdout)

    @property
    def is_alive(self) -> bool:
        return self._popen.poll() is None

    def ask(self, arguments: dict[str, Any], check: Callable[[], None]) -> dict[str, Any] | None:
        """Return the answer, or None if the process has died. An exception of `check` ends it."""
        answers: list[dict[str, Any]] = []

        def exchange() -> None:
            with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
                pickle.dump(arguments, self._requests)
                self._requests.flush()
                answers.append(pickle.load(self._answers))

        thread = threading.Thread(target=exchange, daemon=True)
        try:
            thread.start()
            while thread.is_alive():
                check()
                thread.join(_POLL_SECONDS)
        except BaseException:
            self.close()
            raise
        if not answers:
            self.close()
        return answers[0] if answers else None

    def close(self) -> None:
        self._popen.kill()
        self._popen.wait()
        for pipe in self._requests, self._answers:
            with suppress(OSError):
                pipe.close()


_idle: dict[int, list[_Process]] = {}  # by the process that owns them, since a fork inherits this


def _own_idle() -> list[_Process]:
    return _idle.setdefault(os.getpid(), [])


@atexit.register
def _close_all() -> None:
    while _own_idle():
        _own_idle().pop().close()


def _take_process() -> _Process:
    """Return an idle process, or a new one."""
    with suppress(IndexError):  # once there is none; another thread may have taken the last
        while not (process := _own_idle().pop()).is_alive:
            process.close()
        return process
    if not sys.executable or getattr(sys, "frozen", False):
        raise FileNotFoundError("there is no interpreter to start")
    return _Process()


def linprog_apart(arguments: dict[str, Any], check: Callable[[], None]) -> dict[str, Any] | None:
    """Return what `linprog_here` would, or None after a failure. Call `check` while it waits."""
    try:
        process = _take_process()
    except OSError:
        return None
    answer = process.ask(arguments, check)
    if answer is not None:
        _own_idle().append(process)
    return answer


def _end_with(parent: int) -> None:
    """End this process once its `parent` has been killed, even in the middle of a call."""
    while os.getppid() == parent:
        time.sleep(_PARENT_POLL_SECONDS)
    os._exit(1)


def _serve() -> None:
    """Answer requests until the caller is gone."""
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    warnings.simplefilter("ignore")  # SciPy warns of each option that it hands on to HiGHS
    while True:
        pickle.dump(linprog_here(pickle.load(sys.stdin.buffer)), answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
