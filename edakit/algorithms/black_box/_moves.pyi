from edakit.base.types import Bits, Indices, Integers, Numbers, Words

class Moves:
    variables: Indices
    details: tuple[Integers, Bits, Integers, Integers] | None
    def __init__(
        self, variables: Indices, details: tuple[Integers, Bits, Integers, Integers] | None = None
    ) -> None: ...
    def __len__(self) -> int: ...
    def possible(self, row: Words) -> Numbers: ...
    def neighbours(self, row: Words, moves: Integers) -> Words: ...

class _Movers:
    def wanted(self) -> Words | None: ...
    def take(self, rows: Words, scores: list[float]) -> None: ...
    def reached(self) -> tuple[Words, list[float]]: ...

class Flippers(_Movers):
    def __init__(
        self, points: Words, scores: list[float], blocks: tuple[int, int], moves: Moves, orders: Numbers
    ) -> None: ...

class Mixers(_Movers):
    def __init__(
        self,
        points: Words,
        scores: list[float],
        blocks: tuple[int, int],
        moves: Moves,
        clusters: Words,
        donors: Words,
        seeds: Words,
    ) -> None: ...
