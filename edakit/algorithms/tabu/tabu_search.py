"""Tabu search."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from edakit.algorithms.annealing.renormalization import Renormalization
from edakit.algorithms.eda.umda import UMDA
from edakit.algorithms.rivals import Climbing, Rivals
from edakit.algorithms.tabu.matrix import Couplings, Plan
from edakit.algorithms.tabu.walk import TabuWalk
from edakit.base import checks
from edakit.base.types import Words
from edakit.bits import Population
from edakit.bits.population import kernel_seed
from edakit.bits.rows import unpack
from edakit.evaluation.record import Generation, Record
from edakit.problems import AdditiveFunction
from edakit.problems.formulation import Formulation
from edakit.search import Algorithm
from edakit.search.inquiry import Inquirer, Inquiry
from edakit.search.strategy import Strategy, n_side_by_side

# These count the flips of one search for each variable.
_FIRST, _LONGEST = 12, 200  # of a generation
_STINT = 200  # after which a second search joins
_RIPE = 32  # after which the tenures are full-grown
_TRIALS = 20  # for each variable, in a generation on a black box
_HEAD_START = 3  # generations
_MAX_SEARCHES = 16
_MAX_TENURE = 10_000
_LEAST_FLIPS, _IDLE_FLIPS, _MOST_WORK = 2000, 8, 10**11  # of a run without limits; the last is flips times n


@dataclass(frozen=True, kw_only=True)
class TabuSearch(Algorithm):
    """Always make the best flip that is not a recent one (Glover 1989), on pairs or on a black box.

    For terms of at most two bits it keeps a full matrix, so it suits dense problems. Every 128 flips it draws
    a tenure: the typical number of steps for which a flip cannot be undone, unless that gives the best of
    those 128 points. Generations grow longer, and go on from the best points of the last, with up to half
    their bits flipped. A long run makes up to 16 searches side by side, which `workers` share.

    On a black box, one walk tries the flips in random blocks, and takes the best of the first block that
    gains. A generation is about ``20 * n`` trials.

    Parameters
    ----------
    tenures : (int, int), optional
        The shortest and the longest. By default, they grow to 10 and ``20 + n // 5`` in the first
        generations; on a black box they are 1 and ``2 + n // 5``.
    rivals : tuple of Renormalization, or of UMDA with a local search
        They take turns with the search on an additive problem, from generation 3. The one that found the best
        point, and one that has just got better, get three times the work of another.

    Examples
    --------
    >>> import edakit as ek
    >>> ek.solve(ek.Qubo([[-2, 3, 0], [0, -1, -4], [0, 0, 1]]), ek.TabuSearch(), rng=1).x
    array([0, 1, 1])
    """

    tenures: tuple[int, int] | None = None
    rivals: tuple[Renormalization | UMDA, ...] = ()

    def __post_init__(self) -> None:
        if self.tenures is not None:
            if not isinstance(self.tenures, tuple | list) or len(self.tenures) != 2:
                raise TypeError(f"tenures must be a pair (shortest, longest), not {self.tenures!r}")
            shortest = checks.integer("tenures[0]", self.tenures[0], 1, _MAX_TENURE)
            longest = checks.integer("tenures[1]", self.tenures[1], shortest, _MAX_TENURE)
            object.__setattr__(self, "tenures", (shortest, longest))
        if not isinstance(self.rivals, tuple | list) or not all(
            isinstance(one, Renormalization) or (isinstance(one, UMDA) and one.climber) for one in self.rivals
        ):
            raise TypeError(
                f"rivals must be a list of Renormalization or UMDA with a local_search, not {self.rivals!r}"
            )
        object.__setattr__(self, "rivals", tuple(self.rivals))

    def strategy(self, formulation: Formulation, rng: np.random.Generator) -> Strategy:
        problem = formulation.problem
        if not isinstance(problem, AdditiveFunction):
            if self.rivals:
                raise ValueError("rivals need an additive problem, not a black box")
            return Walker(problem.n, self.tenures, rng)
        if (size := len(problem.terms.size_counts) - 1) > 2:
            raise ValueError(
                f"TabuSearch takes terms of at most 2 variables, not {size}; "
                "use Renormalization, or the problem's as_black_box()"
            )
        for rival in self.rivals:
            if isinstance(rival, UMDA) and rival.climber is not None:  # it is only set up at its turn
                rival.climber.require_fit(problem)
                rival.selection.require_fit(problem)
        searches, others = (
            _Searches(problem, self.tenures),
            [partial(_rival, one, problem) for one in self.rivals],
        )
        return Rivals(searches, others, _HEAD_START) if others else searches


def _rival(algorithm: Algorithm, problem: AdditiveFunction) -> Strategy:
    search = algorithm.strategy(
        Formulation(problem), np.random.default_rng(0)
    )  # neither kind draws while it is set up
    return search if algorithm.climber is None else Climbing(search, algorithm.climber, problem)


class _Searches(Strategy):
    _saved = "_age", "_flips", "_flips_to_best"
    heeds_goal = True

    def __init__(self, problem: AdditiveFunction, tenures: tuple[int, int] | None) -> None:
        self._couplings, self._n, self._tenures = Couplings(problem.terms), problem.n, tenures
        self._age = self._flips = self._flips_to_best = 0

    def propose(self, rng: np.random.Generator) -> Population:
        n, age = self._n, self._age
        if age:
            rows = self.generation.points.rows()
            points = unpack(rows, n, np.uint8)
            if len(points) != (count := n_side_by_side(age / _STINT, _MAX_SEARCHES)):
                points = points[
                    np.argsort(-self.generation.scores, kind="stable")[np.arange(count) % len(rows)]
                ]
        else:
            points = (rng.random((1, n)) < 0.5).view(np.uint8)
        self._length = min(_FIRST + age // 2, _LONGEST)
        ripeness = min((age + 5) / _RIPE, 1)  # short tenures find an easy optimum sooner
        shortest, longest = self._tenures or (
            int(5 + 5 * ripeness),
            min(int(20 + n / 5 * ripeness), _MAX_TENURE),
        )
        plan = Plan(
            n_steps=self._length * n, shortest=shortest, longest=longest, kicks=age > 0, goal=self.goal
        )
        self._n_flips = self._couplings.search(points, plan, rng, self.workers)
        self.work = self._n_flips * self._couplings.step_work
        return Population.from_bits(points)

    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        self.generation, self._age = climbed, self._age + self._length
        record.counters["flips"] += self._n_flips
        self._flips += self._n_flips
        if record.nit_best == len(record.history):
            self._flips_to_best = self._flips

    def stalled(self, record: Record, patience: int) -> bool:
        flips = self._flips / patience
        is_idle = flips >= max(_LEAST_FLIPS * self._n, _IDLE_FLIPS * self._flips_to_best)
        return is_idle or flips * self._n >= _MOST_WORK


class Walker(Inquirer):
    """One walk on a black box. It begins at the packed point `start`, or at a random one, as after a rut."""

    patience = 30

    def __init__(
        self, n: int, tenures: tuple[int, int] | None, rng: np.random.Generator, start: Words | None = None
    ) -> None:
        self._start, self._n, self._tenures = start, n, tenures or (1, min(2 + n // 5, _MAX_TENURE))
        self._rng = np.random.default_rng(kernel_seed(rng))
        self._walk: TabuWalk | None = None

    def propose(self, rng: np.random.Generator) -> Population:
        row = self._start if self._walk is None else self._walk.row
        return Population.random(1, self._n, rng) if row is None else Population.from_rows(row[None], self._n)

    def inquire(self, rows: Words, scores: list[float]) -> Inquiry:
        if self._walk is None:
            first = scores.index(max(scores))
            self._walk = TabuWalk(rows[first], scores[first], self._n, self._tenures, self._rng)
        return self._walk.resume(_TRIALS * self._n)

    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        self.generation = climbed
        if record.new_nfev < self._n:  # it goes round known points
            self._walk = self._start = None
