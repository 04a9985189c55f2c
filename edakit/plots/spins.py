"""A configuration of a spin glass."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from edakit.base import checks
from edakit.base.labels import aligned
from edakit.base.types import Numbers
from edakit.plots import canvas
from edakit.problems import Ising

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes


def spin_glass(
    problem: Ising,
    x: ArrayLike,
    *,
    positions: ArrayLike | Mapping[Any, ArrayLike] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the spins, and in red the frustrated bonds: those that raise the energy. Stronger bonds are wider.

    Parameters
    ----------
    problem : Ising
    x : array_like of shape (n,)
        Zeros and ones, such as ``result.x``. A dict or a Series goes by label.
    positions : array_like of shape (n, 2), or dict by label, optional
        By default a grid, row by row from the top, if the bonds fit one; otherwise a circle. A bond around
        the edge of a periodic grid is a stub at each of its spins.
    ax : matplotlib.axes.Axes, optional
    """
    checks.instance("problem", problem, Ising, "an Ising problem")
    bits = checks.bits("x", aligned("x", x, problem.labels), problem.n)
    if bits.ndim != 1:
        raise ValueError(f"x must be one point, not the shape {bits.shape}")
    terms = zip(problem.scopes, problem.tables, strict=True)
    bonds = {scope: table[tuple(bits[list(scope)])] for scope, table in terms if len(scope) == 2}
    pairs, energies = np.array(list(bonds), int).reshape(-1, 2), np.array(list(bonds.values()), float)
    grid = _grid(pairs, problem.n) if positions is None else None
    if grid is None:
        places = (
            canvas.circle(problem.n)
            if positions is None
            else canvas.places(positions, problem.n, problem.labels)
        )
        ends, diameter = (
            places[pairs],
            min(12, 500 / problem.n if positions is None else 120 / problem.n**0.5),
        )
    else:
        places, diameter = grid, min(12, 120 / (abs(grid).max() + 1))
        ends, energies = _cut_around_the_edge(grid[pairs], energies)
    ax = canvas.axes(ax)
    widths = max(diameter, 4) * (0.06 + 0.3 * abs(energies) / (abs(energies).max(initial=0) or 1))
    handles: list[Artist] = []
    for bit, colour, name in (1, "k", "up"), (0, "w", "down"):
        xs, ys = places[bits == bit].T
        handles.append(ax.scatter(xs, ys, diameter**2, colour, edgecolors="k", linewidths=0.5, label=name))
    for own, colour, name in (energies < 0, "0.7", "satisfied"), (energies > 0, "C3", "frustrated"):
        if own.any():
            handles.append(canvas.segments(ax, ends[own], color=colour, linewidths=widths[own], label=name))
    canvas.legend(ax, handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, frameon=False)
    ax.autoscale()
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax


def _grid(pairs: Numbers, n: int) -> Numbers | None:
    """Return the places on the squarest grid, open or periodic, whose neighbours all the `pairs` are."""
    heights = [height for height in range(math.isqrt(n), 0, -1) if n % height == 0]
    for width in (side for height in heights for side in (n // height, height)):
        rows, columns = np.divmod(np.arange(n), width)
        places = np.column_stack([columns, -rows])
        steps = abs(places[pairs[:, 0]] - places[pairs[:, 1]])
        if (np.minimum(steps, [width, n // width] - steps).sum(axis=1) == 1).all():
            return places.astype(float)
    return None


def _cut_around_the_edge(ends: Numbers, energies: Numbers) -> tuple[Numbers, Numbers]:
    is_long = abs(ends[:, 0] - ends[:, 1]).sum(axis=1) > 1
    long = np.concatenate([ends[is_long], ends[is_long, ::-1]])
    long[:, 1] = long[:, 0] + np.sign(long[:, 0] - long[:, 1]) / 2
    return np.concatenate([ends[~is_long], long]), np.concatenate(
        [energies[~is_long], *2 * [energies[is_long]]]
    )
