"""Tabu search."""

from dataclasses import dataclass

import numpy as np

from edakit.algorithms.tabu.matrix import Couplings, Plan
from edakit.algorithms.tabu.states import Walks
from edakit.algorithms.tabu.walk import MAX_TENURE, Walker
from edakit.base import checks
from edakit.bits import Population
from edakit.bits.rows import unpack
from edakit.evaluation.record import Generation, Record
from edakit.problems import changes
from edakit.problems.formulation import Formulation
from edakit.search import Algorithm
from edakit.search.member import Entry
from edakit.search.portfolio import Turns
from edakit.search.strategy import Strategy

# These count the flips of one search for each variable.
_FIRST, _LONGEST = 12, 200  # of a generation
_STINT = 200  # after which a second search joins
_RIPE = 32  # after which the tenures are full-grown
_HEAD_START = 3  # generations
_MAX_SEARCHES = 16


@dataclass(frozen=True, kw_only=True)
class TabuSearch(Algorithm):
    """Always make the best flip that is not a recent one (Glover 1989).

    For terms of at most two bits it keeps a full matrix, so it suits dense problems. Every 128 flips it draws
    a tenure: the typical number of steps for which a flip cannot be undone, unless that gives the best of
    those 128 points. Generations grow longer, and go on from the best points of the last, with up to half
    their bits flipped. A long run makes up to 16 searches side by side, which `workers` share.

    On many states or larger tables, the state that a variable leaves is tabu, and only variables in a term
    that could score more are changed, as in TabuCol (Hertz and de Werra 1987). By default the tenure grows
    with their number. This suits colouring, and constraints of which few are broken.

    On a black box, one walk tries single changes in random blocks, and takes the best of the first block that
    gains. A generation is about 20 trials for each bit.

    Parameters
    ----------
    tenures : (int, int), optional
        The shortest and the longest. By default, they grow to 10 and ``20 + n // 5`` in the first
        generations; on a black box they are 1 and ``2 + n // 5``.
    rivals : list of Algorithm
        Further members of a `Portfolio` with the search. They join from generation 3.

    Examples
    --------
    >>> import edakit as ek
    >>> ek.solve(ek.Qubo([[-2, 3, 0], [0, -1, -4], [0, 0, 1]]), ek.TabuSearch(), rng=1).x
    array([0, 1, 1])
    """

    tenures: tuple[int, int] | None = None
    rivals: tuple[Algorithm, ...] = ()

    def __post_init__(self) -> None:
        if self.tenures is not None:
            if not isinstance(self.tenures, tuple | list) or len(self.tenures) != 2:
                raise TypeError(f"tenures must be a pair (shortest, longest), not {self.tenures!r}")
            shortest = checks.integer("tenures[0]", self.tenures[0], 1, MAX_TENURE)
            longest = checks.integer("tenures[1]", self.tenures[1], shortest, MAX_TENURE)
            object.__setattr__(self, "tenures", (shortest, longest))
        if not isinstance(self.rivals, tuple | list) or not all(
            isinstance(one, Algorithm) for one in self.rivals
        ):
            raise TypeError(f"rivals must be a list of algorithms, not {self.rivals!r}")
        object.__setattr__(self, "rivals", tuple(self.rivals))

    @property
    def needs_values(self) -> bool:
        return any(rival.needs_values for rival in self.rivals)

    def strategy(self, formulation: Formulation, rng: np.random.Generator) -> Strategy:
        if self.rivals:
            rivals = [Entry(rival, delay=_HEAD_START) for rival in self.rivals]
            return Turns([Entry(TabuSearch(tenures=self.tenures)), *rivals], formulation)
        if not formulation.is_additive:
            return Walker(formulation.space, self.tenures, rng)
        formulation.require_terms("TabuSearch")
        if formulation.needs_changes:
            return Walks(formulation.changes, self.tenures)
        formulation.require_terms("TabuSearch", 2, "Renormalization, or the problem's as_black_box()")
        return _Searches(formulation, self.tenures)

    def setup_work(self, formulation: Formulation) -> float:
        if formulation.is_additive and formulation.needs_changes:
            return changes.setup_work(formulation.additive.terms)
        return super().setup_work(formulation) + formulation.n**2  # its matrix is full


class _Searches(Strategy):
    _saved = ("_age",)
    heeds_goal = True

    def __init__(self, formulation: Formulation, tenures: tuple[int, int] | None) -> None:
        self._couplings, self._n, self._tenures = Couplings(formulation.pairs), formulation.n, tenures
        self._age = 0
        self.work = _FIRST * self._n * self._couplings.step_work

    def propose(self, rng: np.random.Generator) -> Population:
        n, age = self._n, self._age
        if age:
            rows = self.generation.points.rows()
            points = unpack(rows, n, np.uint8)
            if len(points) != (count := self.n_side_by_side(age / _STINT, _MAX_SEARCHES)):
                points = points[
                    np.argsort(-self.generation.scores, kind="stable")[np.arange(count) % len(rows)]
                ]
        else:
            points = (rng.random((1, n)) < 0.5).view(np.uint8)
        self._length = min(_FIRST + age // 2, _LONGEST)
        ripeness = min((age + 5) / _RIPE, 1)  # short tenures find an easy optimum sooner
        shortest, longest = self._tenures or (
            int(5 + 5 * ripeness),
            min(int(20 + n / 5 * ripeness), MAX_TENURE),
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
