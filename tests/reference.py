"""Small random problems of every kind, each with a plain Python version of its function."""

import csv
import itertools

import numpy as np
from scipy import special

import edakit as ek


def all_points(n):
    return np.array(list(itertools.product((0, 1), repeat=n)))


def weights(rng, shape, real):
    # Eighths add up exactly, so that floats can be compared exactly too.
    return rng.integers(-40, 41, shape) / 8 if real else rng.integers(-9, 10, shape)


def tables(rng, n, real, max_size=5):
    scopes = [rng.permutation(n)[: rng.integers(min(max_size, n) + 1)] for _ in range(2 * n)]
    values = [weights(rng, (2,) * len(scope), real) for scope in scopes]
    sense = ["min", "max"][rng.integers(2)]
    problem = ek.AdditiveFunction(scopes, values, sense=sense, n=n, offset=3)
    return problem, lambda x: 3 + sum(t[tuple(x[s])] for s, t in zip(scopes, values, strict=True))


def mixed_tables(rng, n, real, max_size=3, forbidden=0.0):
    """Return tables on variables of one to five states, of whose entries a share may be `forbidden`."""
    states = np.r_[3, rng.integers(1, 6, n - 1)]
    scopes = [rng.permutation(n)[: rng.integers(min(max_size, n) + 1)] for _ in range(2 * n)]
    scopes += list(np.arange(n)[:, None])
    values = [weights(rng, tuple(states[scope]), real) for scope in scopes]
    sense, worst = [("min", np.inf), ("max", -np.inf)][rng.integers(2)]
    if forbidden:
        values = [np.where(rng.random(np.shape(table)) < forbidden, worst, table) for table in values]
    problem = ek.AdditiveFunction(scopes, values, sense=sense, n=n, offset=3)
    return problem, lambda x: 3 + sum(t[tuple(x[s])] for s, t in zip(scopes, values, strict=True))


def potts(rng, n, real, states=None):
    states = states or int(rng.integers(1, 7))
    couplings = np.triu(sparse_matrix(rng, n, real), 1)
    field = weights(rng, (n, states), real) * (rng.random((n, states)) < 0.3)
    problem = ek.Potts(couplings, states, field)
    return problem, lambda x: -(couplings * (x[:, None] == x)).sum() - field[np.arange(n), x].sum()


def constrained(rng, n, real, objective=None):
    """Return a problem with rows of all kinds, its objective, and the number of rows that a point breaks."""
    from scipy.optimize import LinearConstraint

    if objective is None:
        costs, sense = weights(rng, n, real), ["min", "max"][rng.integers(2)]
        problem, value = ek.Linear(costs, sense=sense), lambda x: costs @ x
    else:
        problem, value = objective(rng, n, real)
    matrix = weights(rng, (rng.integers(1, 4), n), real and rng.integers(2)) * (rng.random(n) < 0.7)
    centre = matrix @ rng.integers(2, size=n)
    lows = centre - rng.choice([0, 2, np.inf], len(matrix)) + (rng.random(len(matrix)) < 0.1)
    highs = np.maximum(centre + rng.choice([0, 3, np.inf], len(matrix)), lows)
    groups = [rng.permutation(n)[: rng.integers(1, 5)] for _ in range(rng.integers(3))]
    counted, most = rng.permutation(n)[: n // 2], int(rng.integers(1, n))

    def n_broken(x):
        outside = (matrix @ x < lows - 1e-9) | (matrix @ x > highs + 1e-9)
        return outside.sum() + sum(x[group].sum() != 1 for group in groups) + (x[counted].sum() > most)

    stated = LinearConstraint(matrix, lows, highs), ek.OneHot(groups), ek.Count(counted, high=most)
    return problem.subject_to(*stated), value, n_broken


def pair_tables(rng, n, real):
    return tables(rng, n, real, max_size=2)


def clauses(rng, n, real):
    def draw(count, shortest):
        sizes = rng.integers(shortest, 7, count)
        return [(rng.integers(1, n + 1, k) * rng.choice([-1, 1], k)).tolist() for k in sizes]

    soft, hard, costs = draw(4 * n, 0), draw(n // 2, 2), abs(weights(rng, 4 * n, real))

    def cost(x):
        broken = [not any(x[abs(k) - 1] == (k > 0) for k in clause) for clause in soft + hard]
        return costs @ broken[: len(soft)] + (costs.sum() + 1) * sum(broken[len(soft) :])

    return ek.MaxSat(soft, costs, hard=hard, n=n), cost


def sparse_matrix(rng, n, real):
    return weights(rng, (n, n), real) * (rng.random((n, n)) < 6 / n)


def ising(rng, n, real):
    couplings, field = np.triu(sparse_matrix(rng, n, real), 1), weights(rng, n, real)
    return ek.Ising(couplings, field), lambda x: -(2 * x - 1) @ (couplings @ (2 * x - 1) + field)


def maxcut(rng, n, real):
    edges = np.triu(sparse_matrix(rng, n, real), 1)
    return ek.MaxCut(edges + edges.T), lambda x: (edges * (x[:, None] != x)).sum()


def qubo(rng, n, real):
    matrix = sparse_matrix(rng, n, real)
    return ek.Qubo(matrix), lambda x: x @ matrix @ x


KINDS = [tables, pair_tables, clauses, ising, maxcut, qubo]


def mixed(rng, n, real):
    """Up to four states, exact zeros, and often several components."""
    states = rng.integers(1, 5, n)
    scopes = [rng.permutation(n)[: rng.integers(4)] for _ in range(n)] + [[i] for i in range(n)]
    tables = [np.array(rng.normal(size=states[scope])) for scope in scopes]
    for table in tables:
        table.flat[1:] = np.where(rng.random(table.size - 1) < 0.1, -np.inf, table.flat[1:])
    return ek.AdditiveFunction(scopes, tables, sense="max", n=n), None


def brute_force(problem, beta, evidence):
    points = np.indices(problem.states).reshape(problem.n, -1).T
    possible = problem.feasible(points) & (points[:, list(evidence)] == list(evidence.values())).all(axis=1)
    logs = np.where(possible, beta * problem.score(points), -np.inf)
    return points, possible, special.logsumexp(logs), special.softmax(logs).reshape(problem.states)


def manifest(data, folder):
    with open(data / "MANIFEST.tsv", encoding="utf-8") as file:
        return [row for row in csv.DictReader(file, delimiter="\t") if row["file"].startswith(folder)]
