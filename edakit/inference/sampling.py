"""Boltzmann samples and log Z by population annealing."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edakit.base import checks, memory
from edakit.base._numerics import exp, moments
from edakit.base.threads import Workers
from edakit.base.types import Floats, Integers, Numbers, Seed
from edakit.bits import Population
from edakit.graphs.regions import Model, as_additive
from edakit.inference.evidence import Evidence, observed_states
from edakit.inference.potentials import LARGEST_LOG
from edakit.inference.sweeps import softened, sweeper
from edakit.problems.terms import Kind, Terms

_MIN_POPULATION = 1024
_FEW_CELLS = 32  # of a table, all of which the population has
_MOST_GROWTH = 4
_SPREAD = 0.3  # of the logarithms of one step's weights


class Draws(NamedTuple):
    """What `sample` returns."""

    points: Integers  #: One to a row. They are not independent.
    log_partition: float  #: The estimate of log Z.
    effective_size: float  #: How many independent points they are worth at least, by their ancestry.
    steps: int  #: The temperatures that were passed.


def sample(
    problem: Model,
    beta: float = 1.0,
    size: int = 1000,
    rng: Seed = None,
    *,
    evidence: Evidence = None,
    sweeps: int = 10,
    workers: int = 1,
) -> Draws:
    """Draw from the Boltzmann distribution of a problem, however wide, and estimate log Z.

    A uniform population is cooled in small steps. Each is a Boltzmann selection (thesis Alg. 2.4), followed
    by Gibbs sweeps. The errors vanish as `size` grows.

    Parameters
    ----------
    problem, beta, evidence
        As for `JunctionTree`.
    size : int, default 1000
        At least 1024 points are cooled.
    rng : int or numpy.random.Generator, optional
    sweeps : int, default 10
        For each step.
    workers : int, default 1
        Threads.

    Examples
    --------
    >>> import edakit as ek
    >>> glass = ek.problems.hoens_ising(10, 1)
    >>> draws = ek.inference.sample(glass, beta=2.0, size=1000, rng=1)
    >>> exact = ek.inference.JunctionTree(glass, beta=2.0)
    >>> draws.points.shape, abs(draws.log_partition - exact.log_partition) < 0.3
    ((1000, 100), True)
    """
    problem, rng = as_additive(problem), checks.generator(rng)
    space = problem.space
    observed, count = (
        observed_states(problem, evidence),
        max(checks.integer("size", size, 0), _MIN_POPULATION),
    )
    memory.require(8 * (size + count / 16) * space.n_bits + 80 * count, f"{size} samples", "draw fewer")
    logs, forbidden = (
        softened(problem, checks.real("beta", beta, 0), 20),
        problem.violations.scores > 0,
    )
    if logs.scores.min(initial=0) < -LARGEST_LOG:
        raise ValueError(f"at beta={beta}, log weights differ by over {LARGEST_LOG:g}; lower it")
    chains, free = sweeper(logs, exact=True), np.flatnonzero(observed < 0).astype(np.int32)
    steps = np.ones(checks.integer("sweeps", sweeps, 1, 10**7))
    points, ancestors = Population.random(count, space, rng), np.arange(count)
    is_observed, bits = observed[space.owners] >= 0, space.encode(observed.clip(0))
    points.words[is_observed & (bits == 0)], points.words[is_observed & (bits == 1)] = 0, 2**64 - 1
    n_states, n_variables = np.unique(space.states[free], return_counts=True)
    log_count = math.fsum(n_variables * [math.log(count) for count in n_states.tolist()])
    log_z = beta * problem.terms.total(problem.terms.highest) + log_count
    reached, n_steps = 0.0, 0
    first_step, growth = _pace(logs)
    with Workers(workers) as pool:
        while reached < 1:
            values, n_steps = logs.evaluate(points), n_steps + 1
            by_spread = _SPREAD / (math.sqrt(moments(values)[1]) or 1e-300)
            step = min(1 - reached, by_spread, growth * reached or first_step)
            reached = 1 if step == 1 - reached else reached + step
            chosen, log_mean = resample(step * values, count, rng)
            points, ancestors, log_z = points.take(chosen), ancestors[chosen], log_z + log_mean
            chains.sweep(points, reached * steps, free, rng, pool)
    is_feasible = replace(logs, scores=1.0 * forbidden).evaluate(points) == 0
    if not is_feasible.any():
        raise ValueError("no feasible point was found that agrees with the evidence; there may be none")
    chosen = rng.permutation(resample(np.where(is_feasible, 0, -np.inf), count, rng)[0])[:size]
    families = np.bincount(ancestors[chosen]).astype(float)
    effective_size = size**2 / float((families**2).sum() or 1)
    return Draws(
        points.take(chosen).to_array(), log_z + math.log(is_feasible.mean()), effective_size, n_steps
    )


def _pace(logs: Terms) -> tuple[float, float]:
    """Return the longest first step, and the longest later one as a multiple of the way so far.

    The spread misses a cell that no point has. One among k takes over once its log weight is ln(k), and must
    have shown itself by then: so around there, a step may add no more than 2 to it.
    """
    n_cells = int(np.diff(logs.score_starts).max(initial=1))
    if logs.kind == Kind.EQUAL:
        n_cells = int(logs.space.states[0])
    if n_cells <= _FEW_CELLS:
        return 1.0, _MOST_GROWTH
    return 1 / max(-float(logs.scores.min(initial=0)), 1), 2 / math.log(n_cells)


def resample(log_weights: Floats, count: int, rng: np.random.Generator) -> tuple[Numbers, float]:
    """Choose individuals at even spaces along their weights. Also return the logarithm of the mean weight."""
    highest = log_weights.max()
    edges = exp(log_weights - highest).cumsum()
    chosen = edges[:-1].searchsorted((np.arange(count) + rng.random()) * (edges[-1] / count), "right")
    return chosen, float(highest) + math.log(edges[-1] / len(edges))
