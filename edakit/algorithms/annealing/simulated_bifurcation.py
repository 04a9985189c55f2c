"""Simulated bifurcation."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from edakit.algorithms.annealing.chains import MAX_CHAINS, Chains, Report, anneal
from edakit.algorithms.annealing.rows import Rows
from edakit.base import checks
from edakit.bits import Population
from edakit.bits.simd import load_kernels
from edakit.evaluation.record import Generation
from edakit.problems.formulation import Formulation
from edakit.problems.pairs import Pairs
from edakit.search import Algorithm
from edakit.search.strategy import Strategy, n_side_by_side

if TYPE_CHECKING:
    from edakit.algorithms.annealing import _bifurcation
else:
    _bifurcation = load_kernels("edakit.algorithms.annealing._bifurcation")

_TIME_STEP = 1.25
_FORCE = 0.5  # on a particle at a random point, as a root mean square
# The restoring force falls between these. Goto et al. begin at 1, where many signs change to no purpose.
_STRONGEST, _WEAKEST = 0.6, 0.0
_SPREAD = 0.1  # of the first positions and momenta
_FIRST_MOVES = 8  # of the first run
_RIPE_MOVES = 20_000  # of a run, from which a second one joins


@dataclass(frozen=True, kw_only=True)
class SimulatedBifurcation(Algorithm):
    """Let a particle for each bit swing until it settles on one side (Goto et al. 2021).

    For terms of at most two bits. This is the discrete variant: each particle is pushed by what setting its
    bit would gain, and pulled to the middle by a force that fades. It suits dense couplings of similar
    sizes, and not penalties. Each run ends with a climb. Long runs go side by side, up to 16, which
    `workers` share.

    Parameters
    ----------
    growth : float, default 1.2
        How many times as long each run is as the last.

    Examples
    --------
    >>> import edakit as ek
    >>> ek.solve(ek.Qubo([[-2, 3, 0], [0, -1, -4], [0, 0, 1]]), ek.SimulatedBifurcation(), rng=1).x
    array([0, 1, 1])
    """

    growth: float = 1.2

    def __post_init__(self) -> None:
        checks.real("growth", self.growth, 1, 10)

    def strategy(self, formulation: Formulation, rng: np.random.Generator) -> Strategy:
        return _Runs(formulation.require_pairs("SimulatedBifurcation"), self.growth)


def _typical_gain(rows: Rows) -> float:
    """Return the root mean square of a flip's gain at a random point, or 1 if that is 0."""
    starts = rows.width * np.arange(rows.n + 1) if rows.lists is None else rows.lists.starts
    sums, squares = np.empty((2, rows.n))
    _bifurcation.add_up_rows(rows.entries.ravel(), starts, sums, squares)
    means, variances = rows.fields + sums / 2, squares / 4
    return math.sqrt((means**2 + variances).mean()) or 1.0


class _Runs(Chains):
    """A generation is some moves of a run, and a climb from where they have led."""

    _saved = *Chains._saved, "_particles", "_length", "_n_moved"

    def __init__(self, pairs: Pairs, growth: float) -> None:
        super().__init__(Rows(pairs))
        self._growth = growth
        self._force_scale = _FORCE / _typical_gain(self._rows)
        self._move_work = self._rows.width // 2 + self._rows.pass_work // 16
        self.work += _FIRST_MOVES * self._move_work
        self._particles = np.zeros((0, 2, self._rows.width), np.float32)  # each run's positions and momenta
        self._length = float(_FIRST_MOVES)  # the moves of these runs together
        self._n_moved = 0  # by each of them

    @property
    def _n_runs(self) -> int:
        return n_side_by_side(self._length / _RIPE_MOVES, MAX_CHAINS)

    @property
    def _n_moves(self) -> int:
        return math.ceil(self._length / self._n_runs)

    def propose(self, rng: np.random.Generator) -> Population:
        n, n_runs, n_moves = self._rows.n, self._n_runs, self._n_moves
        if self._n_moved:
            particles = self._particles.copy()
        else:
            particles = np.zeros((n_runs, 2, self._rows.width), np.float32)
            particles[:, :, :n] = rng.uniform(-_SPREAD, _SPREAD, (n_runs, 2, n))
        last = min(self._n_moved + max(self._step_work // self._move_work, _FIRST_MOVES), n_moves)
        shares = np.arange(self._n_moved + 1, last + 1) / n_moves
        restoring = (_STRONGEST + (_WEAKEST - _STRONGEST) * shares).astype(np.float32)
        seeds = rng.bit_generator.random_raw(n_runs).tolist()
        bests = np.empty((n_runs, n), np.uint8)

        def step(i: int) -> Report:
            positions, momenta = particles[i]
            moved = Report(
                *_bifurcation.advance(
                    self._rows, positions, momenta, restoring, self._force_scale, _TIME_STEP
                )
            )
            x = bests[i] = (positions[:n] > 0).view(np.uint8)
            if moved.halted:
                return moved
            climbed = anneal(self._rows, x, bests[i], np.zeros(1), 0, np.zeros(1), seeds[i])
            return Report(moved.work + climbed.work, moved.n_flips + climbed.n_flips, climbed.halted)

        reports = self.workers.map(step, range(n_runs))
        self._reached = particles, last
        return self._proposal(bests, reports)

    def _carry_on(self, climbed: Generation) -> None:
        self._particles, self._n_moved = self._reached
        if self._n_moved == self._n_moves:
            self._n_moved = 0
            self._length *= self._growth
