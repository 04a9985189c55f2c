"""Recombination and mutation of packed populations (thesis 2.2.2 and 2.2.3)."""

from typing import Literal

import numpy as np

from edakit.base.types import Numbers
from edakit.bits import Population
from edakit.bits.rows import flip
from edakit.graphs import Factorization
from edakit.models.estimation import Estimator
from edakit.models.network import BayesianNetwork


def crossover(
    first: Population,
    second: Population,
    kind: Literal["one-point", "two-point", "uniform"],
    rng: np.random.Generator,
) -> Population:
    """Return one child of each pair of parents."""
    size, n = first.size, first.n
    if kind == "uniform":
        from_second = Population.random(size, n, rng).words
    else:
        cuts = [rng.integers(n, size=size)]
        if kind == "two-point" and n > 1:
            cuts.append((cuts[0] + rng.integers(1, n, size=size)) % n)
        switches = Population.zeros(size, n).words
        for variables in cuts:
            flip(switches, variables, np.arange(size))
        from_second = np.bitwise_xor.accumulate(switches, axis=0)
    return Population(first.words ^ (first.words ^ second.words) & from_second, size)


def gene_pool(points: Population, weights: Numbers, size: int, rng: np.random.Generator) -> Population:
    """Return children that take each bit from another parent, who counts as often as its weight."""
    return Estimator(Factorization.univariate(points.n), 0).fit(points, weights).draw(size, rng)


def mutate(points: Population, rate: float, rng: np.random.Generator) -> Population:
    """Return the points with each bit flipped with the probability `rate`."""
    if not rate:
        return points
    flips = BayesianNetwork.independent(points.n, rate).draw(points.size, rng)
    return Population(points.words ^ flips.words, points.size)
