"""Inputs of about `n` variables, which several benchmarks share."""

import math

import numpy as np

import edakit as ek


def side_of(n):
    return round(math.sqrt(n))


def grid(n):
    return ek.problems.random_ising(side_of(n), field=0.1, rng=1000)


def dense(n, rng=1000):
    return ek.Ising(np.triu(np.random.default_rng(rng).normal(size=(n, n)), 1))


def tables(n):
    return ek.problems.kauffman(n, 3, rng=1000)


def formula(n):
    return ek.problems.random_sat(n, int(4.3 * n), rng=1000)


def circle(n):
    return ek.problems.deceptive_circle(n)


def uniform_points(n, size=1000):
    return np.random.default_rng(1000).integers(2, size=(size, n))


def linked_points(n):
    return ek.inference.JunctionTree(circle(n), 0.5).sample(3000, rng=1000)


KINDS = {"tables": tables, "clauses": formula, "pairs": grid}
