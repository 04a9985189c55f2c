"""The local optima of a problem, and how they lie in its space (thesis 8.3.5 and 8.3.6)."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edakit.algorithms.climbing.hillclimbers import KernighanLin
from edakit.base import checks, memory
from edakit.base.labels import Labels, aligned, are_positions, axis_labels, is_frame, is_keyed
from edakit.base.types import Floats, Integers, Numbers, Seed, Words
from edakit.bits.rows import pack
from edakit.bits.space import MAX_STATES
from edakit.models.information import pairwise_mutual_information
from edakit.problems import BlackBox
from edakit.problems.problem import Problem, require_problem
from edakit.search.climber import Climber

_BLOCK = 2**16  # distances at a time, which stay in the processor's cache


@dataclass(frozen=True, eq=False)
class LocalOptima:
    """Points that a climber reached, as `local_optima` returns them.

    Attributes
    ----------
    problem : Problem
    points : ndarray of shape (m, n)
        The best first. An optimum appears as often as it was reached.
    values : ndarray of shape (m,)
    """

    problem: Problem
    points: Integers = field(repr=False)
    values: Numbers

    def __len__(self) -> int:
        return len(self.values)

    def best(self, fraction: float | None = None) -> "LocalOptima":
        """Return the best `fraction` of the points; by default, those that share the best value."""
        if fraction is None:
            reached = self.problem.lowest_score_reaching(self.values[0].item())
            count = int((self.problem.score(self.points) >= reached).sum())
        else:
            checks.fraction("fraction", fraction)
            count = round(fraction * len(self))
        count = max(count, 1)
        return replace(self, points=self.points[:count], values=self.values[:count])

    def distinct(self) -> "LocalOptima":
        """Return each point once."""
        firsts = np.sort(np.unique(self.problem.space.pack(self.points), axis=0, return_index=True)[1])
        return replace(self, points=self.points[firsts], values=self.values[firsts])

    def marginals(self) -> Floats:
        """Return the share of the points in which each bit is 1.

        Unless all variables are bits, return a matrix with the share of each variable's every state.
        """
        if self.problem.space.is_bits:
            shares: Floats = self.points.mean(axis=0)
            return shares
        n, width = self.problem.n, int(self.problem.states.max())
        memory.require(16 * n * width, "the share of every state", "count the points that you need")
        counts = np.bincount((self.points + width * np.arange(n)).ravel(), minlength=n * width)
        return counts.reshape(n, width) / len(self)

    def mutual_information(self) -> Floats:
        """Return that of all pairs of variables, in bits, with entropies on the diagonal."""
        information: Floats = pairwise_mutual_information(self.points)
        return information

    def distances(self, optima: ArrayLike | None = None) -> Integers:
        """Return each point's `distance_to_nearest` of the `optima`, by default of the `best` points.

        If the problem is symmetric, the inverse of an optimum is one too.
        """
        targets = self.best().distinct().points if optima is None else self.problem.in_order("optima", optima)
        return distance_to_nearest(self.points, targets, symmetric=self.problem.symmetric)


def local_optima(
    problem: Problem, size: int, *, climber: Climber | None = None, rng: Seed = None, workers: int = 1
) -> LocalOptima:
    """Climb from uniformly random points.

    Parameters
    ----------
    problem : Problem
    size : int
        The number of climbs.
    climber : Climber, default KernighanLin()
    rng : int or numpy.random.Generator, optional
    workers : int, default 1
        Threads, for additive problems.

    Examples
    --------
    >>> import edakit as ek
    >>> optima = ek.experiments.local_optima(ek.problems.deceptive(8, 4), 200, rng=1)
    >>> optima.best().distinct().points
    array([[1, 1, 1, 1, 1, 1, 1, 1]])
    """
    require_problem(problem)
    checks.integer("size", size, 1)
    climber = KernighanLin() if climber is None else climber
    checks.instance("climber", climber, Climber, "a climber, such as KernighanLin()")
    memory.require(20 * int(size) * problem.n, f"a sample of {size} x {problem.n}", "use a smaller size")
    generator = checks.generator(rng)
    space = problem.space
    starts = generator.integers(2 if space.is_bits else space.states, size=(size, space.n), dtype=space.dtype)
    points = climber.climb(problem, starts, rng=generator, workers=workers)
    scores = problem.score(points)
    order = np.argsort(-scores, kind="stable")
    values = problem.to_value(scores)
    is_constrained = problem.rows is not None or (isinstance(problem, BlackBox) and problem.nonlinear)
    if is_constrained and (is_infeasible := scores < problem.floor).any():  # such scores tell no values
        values[is_infeasible] = problem.evaluate(points[is_infeasible])
    return LocalOptima(problem, points[order], values[order])


def distance_to_nearest(points: ArrayLike, optima: ArrayLike, *, symmetric: bool = False) -> Integers:
    """Return in how many variables each point differs from the nearest of the `optima` (Fig. 8.7).

    Parameters
    ----------
    points, optima : array_like of shape (n,) or (m, n)
        If both name their variables, as frames, Series and dicts do, they are matched by name.
    symmetric : bool, default False
        Whether a point of bits and its inverse count as the same, as in a spin glass without a field.

    Examples
    --------
    >>> import edakit as ek
    >>> ek.experiments.distance_to_nearest([[0, 0, 0], [0, 1, 1]], [1, 1, 1], symmetric=True)
    array([0, 1])
    """
    labels = _names_of_variables(points) if is_frame(optima) or is_keyed(optima) else None
    rows, n = _packed("points", aligned("points", points, labels))
    others, _ = _packed("optima", aligned("optima", optima, labels), n)
    blocks = _distances(rows, others, n, symmetric)
    return np.concatenate([block.min(axis=1) for _, block in blocks], dtype=np.int64)


def jarvis_patrick(
    points: ArrayLike, n_neighbours: int, n_shared: int, *, symmetric: bool = False
) -> Integers:
    """Return the cluster of each point, by shared nearest neighbours (thesis 8.3.6).

    Two points are joined if each is among the other's neighbours, and they have enough of those in common.
    Clusters are numbered from 0, in the order of their first points.

    Parameters
    ----------
    points : array_like of shape (m, n)
    n_neighbours : int
        J, the length of a point's list. It is not on its own list, and ties go to the earlier point.
    n_shared : int
        K, below J.
    symmetric : bool, default False
        As for `distance_to_nearest`.

    Examples
    --------
    >>> import edakit as ek
    >>> low = [[0, 0, 0, 0, 0], [1, 0, 0, 0, 0], [0, 1, 0, 0, 0]]
    >>> high = [[1, 1, 1, 1, 1], [0, 1, 1, 1, 1], [1, 0, 1, 1, 1]]
    >>> ek.experiments.jarvis_patrick(low + high, 2, 1)
    array([0, 0, 0, 1, 1, 1])
    """
    from scipy.sparse import coo_array, csgraph  # slow to import

    rows, n = _packed("points", points)
    size = len(rows)
    if checks.integer("n_neighbours", n_neighbours, 1) >= size:
        raise ValueError(f"n_neighbours must be below the number of points, {size}, not {n_neighbours}")
    checks.integer("n_shared", n_shared, 0, n_neighbours - 1)
    memory.require(64 * size * int(n_neighbours), "the lists of neighbours", "use a smaller n_neighbours")
    lists = _neighbours(rows, n, n_neighbours, symmetric)
    joined = np.empty(lists.shape, bool)
    for place, others in enumerate(lists.T):
        theirs = lists[others]
        both = np.sort(np.hstack([lists, theirs]))
        is_mutual = (theirs == np.arange(size)[:, None]).any(axis=1)
        joined[:, place] = is_mutual & ((both[:, 1:] == both[:, :-1]).sum(axis=1) >= n_shared)
    links = coo_array((joined[joined], (np.nonzero(joined)[0], lists[joined])), shape=(size, size))
    return csgraph.connected_components(links, directed=False)[1].astype(np.int64)


def _names_of_variables(points: Any) -> Labels | None:
    if isinstance(points, Mapping):
        return tuple(points)
    if not is_frame(points) and not is_keyed(points):
        return None
    labels = axis_labels("points", points.axes[-1])
    return None if are_positions(labels) else labels


def _packed(name: str, points: ArrayLike, n: int | None = None) -> tuple[Words, int]:
    """Return a packed row for each point and each binary digit of its states, and the number of variables."""
    given = checks.array(name, points)
    if not given.size or not given.ndim:
        raise ValueError(f"{name} must hold at least one point, not the shape {given.shape}")
    n = n or given.shape[-1]
    if not given.max() > 1:
        return pack(np.atleast_2d(checks.bits(name, given, n)))[:, None], n
    states = checks.configurations(name, given, np.full(n, MAX_STATES))
    return np.stack([pack(states >> place & 1) for place in range(int(states.max()).bit_length())], axis=1), n


def _distances(rows: Words, others: Words, n: int, symmetric: bool) -> Iterator[tuple[int, Numbers]]:
    """Yield the distances in blocks of rows, each with its first row. The dtype has room for n + 1."""
    checks.flags(symmetric=symmetric)
    n_digits = max(rows.shape[1], others.shape[1])
    if symmetric and n_digits > 1:
        raise ValueError("symmetric inverts bits, but the points have other states too")
    rows, others = (np.pad(own, [(0, 0), (0, n_digits - own.shape[1]), (0, 0)]) for own in (rows, others))
    step, columns = max(1, _BLOCK // len(others)), others.T.copy()
    for start in range(0, len(rows), step):
        own = rows[start : start + step]
        block = np.zeros((len(own), len(others)), np.min_scalar_type(n + 1))
        for words, column in zip(own.T, columns, strict=True):
            differences = (word[:, None] ^ theirs for word, theirs in zip(words, column, strict=True))
            block += np.bitwise_count(reduce(np.bitwise_or, differences))
        yield start, np.minimum(block, n - block) if symmetric else block


def _neighbours(rows: Words, n: int, count: int, symmetric: bool) -> Integers:
    size = len(rows)
    lists = np.empty((size, count), np.int64)
    # With the index in its low digits, a key breaks ties, and needs no slow argpartition.
    indices = np.arange(size, dtype=np.uint32 if (n + 2) * size < 2**32 else np.uint64)
    for start, block in _distances(rows, rows, n, symmetric):
        np.fill_diagonal(block[:, start:], n + 1)
        keys: Numbers = block.astype(indices.dtype)
        keys *= size
        keys += indices
        keys.partition(count - 1)
        lists[start : start + len(keys)] = keys[:, :count] % size
    return lists
