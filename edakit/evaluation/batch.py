"""Points that wait for their values from a black box, or from the user's own loop."""

import math
from collections import Counter
from itertools import filterfalse, islice
from typing import cast

import numpy as np

from edakit.base import memory
from edakit.base.types import Words
from edakit.bits.rows import to_keys
from edakit.evaluation.record import Record
from edakit.problems import BlackBox

_CACHE_SHARE = 1 / 3  # of what the batch leaves of the memory limit
_BYTES_IN_CACHE = 150  # for each point, besides its bits: two objects, and an entry in a dict that grows
_BYTES_IN_BATCH = 400  # the same in the lists and dicts of a batch


def bytes_in_batch(n_words: int) -> int:
    """Return the memory for each point of a batch, whose words are held in up to four copies."""
    return _BYTES_IN_BATCH + 4 * 8 * n_words


class Batch:
    """One batch at a time. With the box's cache, no point is asked for twice."""

    def __init__(self, box: BlackBox, cache: bool) -> None:
        self.box = box
        self._batch: list[bytes] = []
        self._places: dict[bytes, int] = {}  # in the batch, once they are needed
        self._waiting: dict[bytes, int] = {}  # with how often each is still wanted
        self._told: dict[bytes, list[float]] = {}  # the batch's scores, if there is no cache
        self._best_key: bytes | None = None  # of the run's best point, if it is in this batch
        self._cache: dict[bytes, float] | None = {} if cache else None

    def __bool__(self) -> bool:
        return bool(self._waiting)

    @property
    def scores(self) -> list[float | None]:
        """Those of the batch; None until known."""
        if self._cache is not None:
            return list(map(self._cache.get, self._batch))
        told = {key: iter(scores) for key, scores in self._told.items()}
        return [next(told[key], None) if key in told else None for key in self._batch]

    def open(self, rows: Words) -> None:
        """Begin a batch of packed points."""
        n_points, batch_bytes = len(rows), len(rows) * bytes_in_batch(rows.shape[1])
        memory.require(
            batch_bytes, f"a batch of {n_points} points for a black box", "use a smaller population"
        )
        cache, self._batch, self._places, self._best_key = self._cache, to_keys(rows), {}, None
        if cache is None:
            self._waiting, self._told = Counter(self._batch), {}
            return
        cache_bytes = (len(cache) + n_points) * (_BYTES_IN_CACHE + 8 * rows.shape[1])
        if not memory.fits(cache_bytes / _CACHE_SHARE + batch_bytes):
            cache.clear()
        self._waiting = dict.fromkeys(filterfalse(cache.__contains__, self._batch), 1)

    def pending(self, limit: float) -> list[bytes]:
        """Return up to `limit` of the points that wait."""
        waiting = self._waiting
        keys = (key for key in waiting for _ in range(waiting[key])) if self._cache is None else waiting
        return list(islice(keys, int(min(limit, len(self._batch)))))

    def in_asked_order(self, keys: list[bytes]) -> list[int]:
        """Check that points which the user tells are all waiting, and return their order."""
        told: Counter[bytes] = Counter()
        for index, key in enumerate(keys):
            told[key] += 1
            if told[key] > self._waiting.get(key, 0):
                raise ValueError(f"points[{index}] was not asked for, or its value was told before")
        return sorted(range(len(keys)), key=lambda index: self._place(keys[index]))

    def _place(self, key: bytes) -> int:
        """Return where a point first stands in the batch."""
        if not self._places:
            self._places = dict(zip(self._batch[::-1], range(len(self._batch))[::-1], strict=True))
        return self._places[key]

    def answer(self, keys: list[bytes], answers: list[float | None], record: Record) -> None:
        """Take the scores of waiting points. None stands for a failure."""
        if not keys:
            return
        scores, waiting = cast(list[float], answers), self._waiting
        if n_failures := answers.count(None):
            scores = [-math.inf if answer is None else answer for answer in answers]
            record.counters["failures"] += n_failures
        if self._cache is None:
            for key, score in zip(keys, scores, strict=True):
                self._told.setdefault(key, []).append(score)
                waiting[key] -= 1
                if not waiting[key]:
                    del waiting[key]
        else:
            self._cache.update(zip(keys, scores, strict=True))
            for key in keys:
                del waiting[key]
        score = max(scores)
        if score >= record.target:
            record.note_hit(scores)
        if record.improves(score) or (score == record.score and self._best_key is not None):
            self._offer(keys, scores.index(score), score, record)
        record.nfev += len(keys)
        if record.archive is not None:
            record.archive.add(keys, scores)

    def _offer(self, keys: list[bytes], index: int, score: float, record: Record) -> None:
        """Among equals the first in the batch wins, in whatever order they are told."""
        key = keys[index]
        if record.improves(score) or self._place(key) < self._place(cast(bytes, self._best_key)):
            self._best_key = key
            self.box.check_bound(score)
            x = self.box.space.from_keys([key], self.box.space.dtype)[0]
            record.set_best(x, score, record.nfev + index + 1)

    def covers_all_points(self) -> bool:
        """Return whether every feasible point has been evaluated."""
        if not self._cache:
            return False
        space = self.box.space
        if not space.is_bits:
            may_be_all = np.log2(space.states).sum() < 64
            return may_be_all and len(self._cache) == math.prod(space.states.tolist())
        n, (low, high), n_left = self.box.n, self.box.ones, len(self._cache)
        for n_ones in range(low, high + 1):
            if min(n_ones, n - n_ones) > 64:
                return False
            n_left -= math.comb(n, n_ones)
            if n_left < 0:
                return False
        return True
