"""The expected time to a target, measured alike for every side and family."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import edakit as ek
from edakit import solve  # now, or else the first run would be charged for loading it

N_SEEDS, LIMIT, MAX_MISSES = 10, 10.0, 3
TUNING_SEEDS, REPORT_SEEDS = (1, 2), (1000, 1001, 1002)


class Outcome(NamedTuple):
    """One run, or the expectation of many. Scores are maximised; see `Problem.signed`."""

    seconds: float
    score: float
    evaluations: float = 0
    hits: int = 0


Run = Callable[[int, float, float], Outcome]  # of a seed, the score to reach and the seconds allowed
Side = Callable[[ek.problems.Problem], Run]  # its set-up is not timed


@dataclass
class Instance:
    """A problem, and its optimum or best known value where there is one."""

    name: str
    problem: ek.problems.Problem
    value: float | None = None


@dataclass
class Family:
    """Instances of one kind, and the peers with their settings. `best` won on the `tuning` instances."""

    name: str
    tuning: Callable[[], list[Instance]]
    instances: Callable[[], list[Instance]]
    peers: dict[str, Side]
    best: list[str] = field(default_factory=list)  # black boxes have two: by time and by evaluations


def ours(problem):
    """Run `solve` with no settings. All of its set-up is timed."""

    def run(seed, target, limit):
        goal = problem.signed(target) if math.isfinite(target) else None
        result = solve(problem, rng=seed, target=goal, time_limit=limit)
        return Outcome(result.elapsed, problem.signed(result.fun), result.nfev)

    return run


def just_below(score):
    """Return a target that rounding does not make a side miss."""
    return score - 1e-9 * abs(score)


def expect(run, target, limit=LIMIT, n_seeds=N_SEEDS):
    """Return the totals over the hits, where no hit counts as one, and the best score."""
    outcomes, n_misses = [], 0
    for seed in range(n_seeds):
        outcomes.append(run(seed, target, limit))
        n_misses = 0 if outcomes[-1].score >= target else n_misses + 1
        if n_misses == MAX_MISSES:
            break
    seconds, scores, evaluations, _ = zip(*outcomes, strict=True)
    hits = sum(score >= target for score in scores)
    return Outcome(sum(seconds) / max(hits, 1), max(scores), sum(evaluations) / max(hits, 1), hits)
