"""What all plots share: the axes, legends, lines and positions."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from edakit.base import checks, optional
from edakit.base.labels import Labels, aligned, in_order, is_frame
from edakit.base.types import Numbers

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

#: Keeps dollar signs and underscores in a user's label from being read as a formula.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: "Axes | None") -> "Axes":
    """Return `ax`, or the axes of a new figure."""
    optional.require("matplotlib", "plotting")
    from matplotlib.axes import Axes

    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(layout="constrained")[1]
    checks.instance("ax", ax, Axes, "one of matplotlib's axes")
    return ax


def legend(ax: "Axes", handles: Iterable["Artist"], **options: Any) -> None:
    """Show the labels of the `handles` as they are."""
    shown = list(handles)
    # Given at once, a label that starts with an underscore would be dropped by some versions.
    texts = ax.legend(shown, [" "] * len(shown), **options).get_texts()
    for text, handle in zip(texts, shown, strict=True):
        text.set(text=handle.get_label(), **PLAIN)


def segments(ax: "Axes", ends: Numbers, **style: Any) -> "Artist":
    """Draw lines, given as an array of the shape (lines, 2 ends, 2 coordinates)."""
    from matplotlib.collections import LineCollection

    return ax.add_collection(LineCollection(list(ends), zorder=0.5, **style))


def circle(n: int) -> Numbers:
    """Return `n` places on a circle, clockwise from the top."""
    angles = np.linspace(0, 2 * np.pi, n, endpoint=False)
    return np.column_stack([np.sin(angles), np.cos(angles)])


def places(positions: Any, n: int, labels: Labels | None) -> Numbers:
    """Return the argument `positions`, which must place `n` variables in the plane: in order, or by label."""
    if is_frame(positions):
        given = aligned("positions", positions.T, labels).T
    else:
        given = in_order("positions", positions, labels)
    given = checks.numeric("positions", given)
    if given.shape != (n, 2):
        raise ValueError(f"positions must have the shape ({n}, 2), not {given.shape}")
    return np.asarray(given)
