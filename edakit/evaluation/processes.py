"""joblib's workers, under whatever settings the user has given it."""

import os
import threading
import time
from collections.abc import Callable
from typing import Any

#: Options of joblib.Parallel. A backend that the user has chosen overrules only the second.
PROCESSES: dict[str, str] = {}
RATHER_THREADS = {"prefer": "threads"}
ONLY_THREADS = {"prefer": "threads", "require": "sharedmem"}
_SECONDS_BETWEEN_LOOKS = 0.2  # at whether the parent lives


def pool(count: int, **options: Any) -> Any:
    """Return a joblib.Parallel that yields answers as they come. All pools share their processes."""
    from joblib import Parallel  # slow to import
    from joblib.parallel import LokyBackend

    backend = _backend(options)
    if not backend.supports_return_generator and not uses_threads(options):  # "multiprocessing"
        options["backend"] = backend = LokyBackend(**backend.backend_kwargs)
    if isinstance(backend, LokyBackend):
        own = backend.backend_kwargs
        options["initializer"] = _end_with_parent
        options["initargs"] = os.getpid(), own.get("initializer"), own.get("initargs", ())
    return Parallel(count, return_as="generator_unordered", mmap_mode="c", **options)


def uses_threads(options: dict[str, Any]) -> bool:
    """Return whether a `pool` with these options would stay in this process."""
    return bool(getattr(_backend(options), "uses_threads", False))


def _backend(options: dict[str, Any]) -> Any:
    from joblib.parallel import get_active_backend

    return get_active_backend(**{name: options[name] for name in ONLY_THREADS if name in options})[0]


def _end_with_parent(parent: int, initializer: Callable[..., object] | None, arguments: Any) -> None:
    """Begin a worker, with the user's own `initializer`. A parent that is killed cannot end its workers."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    if initializer is not None:
        initializer(*arguments)
