"""What a person at a terminal sees and does during a run: the progress bar, and Ctrl-C."""

import signal
import sys
import threading
from typing import Any, Self

from edakit.search.record import Record


class Interrupts:
    """Turns the first Ctrl-C in a ``with`` block into a flag, so that the run can stop in good order."""

    def __init__(self) -> None:
        self.requested = False

    def __enter__(self) -> Self:
        is_main = threading.current_thread() is threading.main_thread()
        self._installed = is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if self._installed:
            signal.signal(signal.SIGINT, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        if self._installed:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def _note(self, *_: object) -> None:
        if self.requested:
            raise KeyboardInterrupt
        self.requested = True


class Progress:
    """A bar on standard error for one ``with`` block: if `show`, or if that is None, on a terminal."""

    def __init__(self, show: bool | None, n_evaluations: float, n_generations: float) -> None:
        self._bar: Any = None
        self._by_evaluations = n_evaluations < float("inf")
        if show or (show is None and sys.stderr is not None and sys.stderr.isatty()):
            from tqdm import tqdm

            total, unit = (
                (n_evaluations, " points") if self._by_evaluations else (n_generations, " generations")
            )
            self._bar = tqdm(total=total, unit=unit, leave=bool(show), delay=0 if show else 0.5, miniters=0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def update(self, record: Record, n_uncounted: int = 0) -> None:
        """Show how far the run is, with evaluations that the record does not have yet."""
        if self._bar is not None:
            if record.x is not None:
                self._bar.set_postfix_str(f"best {record.value:.9g}", refresh=False)
            position = record.nfev + n_uncounted if self._by_evaluations else max(record.nit, 0)
            self._bar.update(position - self._bar.n)
