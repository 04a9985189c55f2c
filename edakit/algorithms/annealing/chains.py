"""What the searches on `Rows` share: chains that run side by side, in steps of growing length."""

from abc import abstractmethod
from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from edakit.algorithms.annealing.rows import Rows
from edakit.base.types import Bits, Floats
from edakit.bits import Population
from edakit.bits.rows import pack
from edakit.bits.simd import load_kernels
from edakit.evaluation.record import Generation, Record
from edakit.search.climber import Unfinished
from edakit.search.strategy import Strategy

if TYPE_CHECKING:
    from edakit.algorithms.annealing import _metropolis
else:
    _metropolis = load_kernels("edakit.algorithms.annealing._metropolis")

MAX_CHAINS = 16

# Nanoseconds.
_CALL_WORK = 40_000  # of a chain's step in Python
_LONG_STEP = 20_000_000
_PASSES_PER_STEP = 16  # that a long step has at least, since each begins by working out the fields


class Report(NamedTuple):
    """What a kernel says of one chain's step."""

    work: int
    n_flips: int
    halted: bool


def anneal(
    rows: Rows, x: Bits, best_x: Bits, temperatures: Floats, stage_work: int, peaks: Floats, seed: int
) -> Report:
    """Run the kernel of the same name."""
    return Report(*_metropolis.anneal(rows, x, best_x, temperatures, stage_work, peaks, seed))


class Chains(Strategy):
    """A generation has the best point of each chain's step. The best of all is in `generation` too."""

    _saved: tuple[str, ...] = ("_age",)

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._age = 0  # the work so far
        self._longest_step = max(_LONG_STEP, _PASSES_PER_STEP * rows.pass_work)
        self.work = _CALL_WORK + 3 * rows.pass_work

    @property
    def _step_work(self) -> int:
        """What a chain may spend on the next step."""
        return min(self._age // 2, self._longest_step)

    def _proposal(self, points: Bits, reports: list[Report]) -> Population:
        """Count the work that led to the `points`. After a halt, raise `Unfinished`."""
        self._n_flips = sum(report.n_flips for report in reports)
        if any(report.halted for report in reports):
            raise Unfinished(pack(points), Counter(flips=self._n_flips))
        self.work = sum(_CALL_WORK + report.work for report in reports)
        return Population.from_bits(points)

    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        record.counters["flips"] += self._n_flips
        self._carry_on(climbed)
        self.generation = _with_best(climbed, self.generation) if self._age else climbed
        self._age += int(self.work)

    @abstractmethod
    def _carry_on(self, climbed: Generation) -> None:
        """Take up the state in which the last `propose` left the chains."""


def _with_best(new: Generation, old: Generation) -> Generation:
    """Return the `new` points, with the best `old` one for the worst of them if it beats them all."""
    best, worst = old.scores.argmax(), new.scores.argmin()
    if old.scores[best] <= new.scores.max():
        return new
    rows, scores = new.points.rows(), new.scores.copy()
    rows[worst], scores[worst] = old.points.rows()[best], old.scores[best]
    return Generation(Population.from_rows(rows, new.points.n), scores)
