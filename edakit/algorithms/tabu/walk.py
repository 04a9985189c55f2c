"""Tabu search on a black box."""

import math

import numpy as np

from edakit.base.types import Words
from edakit.bits import Population, Space
from edakit.bits.population import kernel_seed
from edakit.bits.rows import flip
from edakit.evaluation.record import Generation, Record
from edakit.search.strategy import FollowUp, Strategy

MAX_TENURE = 10_000
_TRIALS = 20  # for each variable, in a generation
_LEAST_BLOCK = 16  # of the flips that are tried at once


class TabuWalk:
    """An `Inquiry` that goes on from the packed point `row`, for a stint at a time.

    Each step tries the flips that are allowed, in random blocks. It makes the best of the first block that
    gains, or else the best of all.
    """

    def __init__(
        self, row: Words, score: float, n: int, tenures: tuple[int, int], rng: np.random.Generator
    ) -> None:
        self.row, self._score, self._rng = row, score, rng
        self._tenures, self._block = (
            [min(tenure, n - 1) for tenure in tenures],
            max(_LEAST_BLOCK, math.isqrt(n)),
        )
        self._free_at, self._step = np.zeros(n, np.int64), 0
        self._begin_step()

    def resume(self, n_trials: int) -> "TabuWalk":
        """Begin a stint."""
        self._n_left, self._best = n_trials, (self.row, self._score)
        return self

    def _begin_step(self) -> None:
        self._untried = (self._free_at <= self._step).nonzero()[0]
        self._rng.shuffle(self._untried)
        self._choice: tuple[Words, float, int] | None = None

    def wanted(self) -> Words | None:
        """Return the packed points whose scores are needed next, or None at the end of the stint."""
        if self._n_left <= 0:
            return None
        tried = self._untried[: self._block]
        rows = self.row[None].repeat(len(tried), axis=0)
        flip(rows, np.arange(len(tried)), tried)
        return rows

    def take(self, rows: Words, scores: list[float]) -> None:
        """Go on with the points wanted, after any repair, and their scores."""
        place = scores.index(score := max(scores))
        if self._choice is None or score > self._choice[1]:
            self._choice = rows[place], score, self._untried[place]
        self._untried, self._n_left = self._untried[len(scores) :], self._n_left - len(scores)
        if score > self._best[1]:
            self._best = rows[place], score
        if score > self._score or not len(self._untried):
            self.row, self._score, variable = self._choice
            shortest, longest = self._tenures
            self._step += 1
            self._free_at[variable] = (
                self._step + shortest + int(self._rng.random() * (longest - shortest + 1))
            )
            self._begin_step()

    def reached(self) -> tuple[Words, list[float]]:
        """Return the best point of the stint, and its score."""
        return self._best[0][None].copy(), [self._best[1]]


class Walker(Strategy):
    """One walk on a black box. It begins at the packed point `start`, or at a random one, as after a rut."""

    patience = 30

    def __init__(
        self,
        space: Space,
        tenures: tuple[int, int] | None,
        rng: np.random.Generator,
        start: Words | None = None,
    ) -> None:
        n = space.n
        self._start, self._n, self._tenures = start, n, tenures or (1, min(2 + n // 5, MAX_TENURE))
        self._rng = np.random.default_rng(kernel_seed(rng))
        self._walk: TabuWalk | None = None

    def propose(self, rng: np.random.Generator) -> Population:
        row = self._start if self._walk is None else self._walk.row
        return Population.random(1, self._n, rng) if row is None else Population.from_rows(row[None], self._n)

    def follow_up(self, rows: Words, scores: list[float]) -> FollowUp:
        if self._walk is None:
            first = scores.index(max(scores))
            self._walk = TabuWalk(rows[first], scores[first], self._n, self._tenures, self._rng)
        return self._walk.resume(_TRIALS * self._n)

    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        self.generation = climbed
        if record.new_nfev < self._n:  # it goes round known points
            self._walk = self._start = None
