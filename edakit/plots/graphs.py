"""Networks and region graphs."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from edakit.base import checks
from edakit.base.labels import in_order, is_frame, is_keyed
from edakit.base.types import Numbers
from edakit.graphs import RegionGraph
from edakit.learning import Graph
from edakit.models import BayesianNetwork
from edakit.plots import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def network(
    model: BayesianNetwork | Graph,
    *,
    labels: Iterable[object] | None = None,
    positions: ArrayLike | Mapping[Any, ArrayLike] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the variables and their edges: arrows from parents, or lines as wide as a graph's weights.

    Parameters
    ----------
    model : BayesianNetwork or edakit.learning.Graph
        Such as ``result.model``; for `KikuchiEDA` and its kin, ``result.model.graph``.
    labels : sequence or dict, optional
        Of the variables, such as ``problem.labels``. By default the model's; or their numbers, up to 100.
        A dict gives the text for each of these.
    positions : array_like of shape (n, 2), or dict by label, optional
        By default on a circle.
    ax : matplotlib.axes.Axes, optional
    """
    if not isinstance(model, Graph):
        checks.instance("model", model, BayesianNetwork, "a BayesianNetwork or a Graph")
    n = model.n
    labels = model.labels if labels is None else _checked_labels(labels, model)
    names = list(range(n) if labels is None else labels)
    # A model without labels takes those that it is shown with, as ``result.model`` does its problem's.
    keys = model.labels or (tuple(names) if _has_keys(positions, names) else None)
    places = canvas.circle(n) if positions is None else canvas.places(positions, n, keys)
    ax, diameter = canvas.axes(ax), float(np.clip(750 / n, 2, 22))
    ends = places[np.array(model.edges, int).reshape(-1, 2)]
    if isinstance(model, Graph):
        style, widths = "-", 0.5 + 2 * model.weights / (model.weights.max(initial=0) or 1)
    else:
        style, widths = "-|>", np.full(len(ends), 0.7)
    for (start, end), width in zip(ends, widths, strict=True):
        bend = _inward_bend(start, end) if positions is None else 0
        _edge(
            ax,
            start,
            end,
            diameter / 2,
            arrowstyle=style,
            linewidth=width,
            connectionstyle=f"arc3,rad={bend}",
        )
    ax.scatter(places[:, 0], places[:, 1], diameter**2, "#d6e6f4", edgecolors="C0", linewidths=0.6, zorder=2)
    if labels is not None or n <= 100:
        for (x, y), name in zip(places, names, strict=True):
            ax.text(
                x, y, str(name), ha="center", va="center", size=np.clip(diameter / 2, 4, 9), **canvas.PLAIN
            )
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax


def region_graph(graph: RegionGraph, *, ax: "Axes | None" = None) -> "Axes":
    """Draw each region below its parents, with its variables and its counting number (Fig. 6.8).

    Parameters
    ----------
    graph : RegionGraph
        If more than 16 regions stand in a row, all are dots.
    ax : matplotlib.axes.Axes, optional
    """
    checks.instance("graph", graph, RegionGraph, "a RegionGraph")
    ax, parents, regions = canvas.axes(ax), graph.parents.tolist(), graph.regions
    places = np.zeros((len(graph), 2))
    rows = defaultdict(list)
    for region in sorted(range(len(graph)), key=lambda region: -len(regions[region])):
        places[region, 1] = places[list(parents[region]), 1].min(initial=1) - 1
        rows[places[region, 1]].append(region)
    for _, row in sorted(rows.items(), reverse=True):
        # Standing near the middle of its parents, a region has few edges that cross.
        row.sort(key=lambda r: places[list(parents[r]), 0].mean() if parents[r] else np.mean(regions[r]))
        places[row, 0] = (np.arange(len(row)) + 0.5) / len(row)
    canvas.segments(ax, places[np.array(graph.edges, int).reshape(-1, 2)], color="0.5", linewidths=0.8)
    colours = np.array(["#f6d3b0", "#eeeeee", "#d6e6f4"])[np.sign(graph.counting_numbers) + 1]
    ax.scatter(places[:, 0], places[:, 1], s=20, c=colours, edgecolors="0.3", linewidths=0.4, zorder=2)
    widest = max(map(len, rows.values()), default=0)
    for region, (x, y) in enumerate(places if widest <= 16 else ()):
        words = " ".join(map(str, regions[region]))
        text = f"{textwrap.fill(words, max(5, 50 // widest))}\nc={graph.counting_numbers[region]}"
        box = {"boxstyle": "round", "facecolor": colours[region], "edgecolor": "0.3", "linewidth": 0.6}
        ax.text(x, y, text, ha="center", va="center", size=min(9, 90 / widest), bbox=box)
    ax.set(xlim=(0, 1), ylim=(0.6 - max(len(rows), 1), 0.4))
    ax.set_axis_off()
    return ax


def _checked_labels(labels: Iterable[object], model: BayesianNetwork | Graph) -> Iterable[object]:
    checks.instance("labels", labels, Iterable, "a sequence")
    given = list(in_order("labels", labels, model.labels))
    if len(given) != model.n:
        raise ValueError(f"labels must name {model.n} variables, not {len(given)}")
    # The model's own labels in another order still name the same variables.
    is_own = model.labels and not is_keyed(labels) and set(map(str, given)) == set(map(str, model.labels))
    return model.labels if model.labels and is_own else given


def _has_keys(positions: Any, names: list[Any]) -> bool:
    """Return whether `positions` is a dict, a Series or a frame whose keys are the `names`."""
    if not (is_keyed(positions) or is_frame(positions)):
        return False
    keys = positions if isinstance(positions, Mapping) else positions.index
    return set(map(str, keys)) == set(map(str, names))


def _inward_bend(start: Numbers, end: Numbers) -> float:
    """On a circle, a straight edge between close variables would hide behind the ones in between."""
    side = np.sign(start[1] * end[0] - start[0] * end[1])
    return float(side * (1 - np.hypot(*(end - start)) / 2) ** 3)


def _edge(ax: "Axes", start: Numbers, end: Numbers, gap: float, **style: Any) -> None:
    from matplotlib.patches import FancyArrowPatch

    style |= {"shrinkA": gap, "shrinkB": gap, "mutation_scale": 8, "color": "0.35"}
    ax.add_artist(FancyArrowPatch(tuple(start), tuple(end), **style))
