"""The evaluations of a black box, from which a run can be replayed."""

import struct
from typing import Any, Self

import numpy as np

from edakit.base import memory
from edakit.base.storage import Storable
from edakit.base.types import Numbers

_INTEGER, _FLOAT, _FAILURE = b"qd?"  # the codes of the module struct, and one of our own
_SHARE = 1 / 6  # of the memory limit; saving copies the journal, beside a full cache and a batch


class Journal(Storable):
    """Packed points with their scores, which keep their types. None stands for a failure."""

    def __init__(self) -> None:
        self._keys, self._kinds, self._scores = bytearray(), bytearray(), bytearray()

    def add(self, keys: list[bytes], scores: list[float | None]) -> None:
        """Note some evaluations, unless there are too many to read back. Those are then made again."""
        key_bytes = len(self._keys) + sum(map(len, keys))
        # Once read back, a point is held three times, and has a list and an entry in a dict.
        if memory.fits((3 * key_bytes + 250 * (len(self._kinds) + len(keys))) / _SHARE):
            for key, score in zip(keys, scores, strict=True):
                kind = _FAILURE if score is None else _INTEGER if isinstance(score, int) else _FLOAT
                self._keys += key
                self._kinds.append(kind)
                self._scores += struct.pack("<d" if kind == _FLOAT else "<q", score or 0)

    def by_point(self, with_failures: bool) -> dict[bytes, list[float | None]]:
        """Return the scores of each point, the first last."""
        found: dict[bytes, list[float | None]] = {}
        size = len(self._keys) // max(len(self._kinds), 1)
        for i in reversed(range(len(self._kinds))):
            kind = self._kinds[i]
            score = None if kind == _FAILURE else struct.unpack_from(f"<{chr(kind)}", self._scores, 8 * i)[0]
            if with_failures or score is not None:
                found.setdefault(bytes(self._keys[i * size : (i + 1) * size]), []).append(score)
        return found

    def _contents(self) -> dict[str, Any]:
        parts = {"keys": self._keys, "kinds": self._kinds, "scores": self._scores}
        return {name: np.frombuffer(bytes(part), np.uint8) for name, part in parts.items()}

    @classmethod
    def _from_contents(cls, **parts: Numbers) -> Self:
        journal = cls()
        journal._keys, journal._kinds, journal._scores = (
            bytearray(parts[name].data) for name in ("keys", "kinds", "scores")
        )
        return journal
