from edakit.base.types import Numbers, Words

class _Movers:
    def wanted(self) -> Words | None: ...
    def take(self, rows: Words, scores: list[float]) -> None: ...
    def reached(self) -> tuple[Words, list[float]]: ...

class Flippers(_Movers):
    def __init__(
        self, points: Words, scores: list[float], blocks: tuple[int, int], orders: Numbers
    ) -> None: ...

class Mixers(_Movers):
    def __init__(
        self,
        points: Words,
        scores: list[float],
        blocks: tuple[int, int],
        clusters: Words,
        donors: Words,
        seeds: Words,
    ) -> None: ...
