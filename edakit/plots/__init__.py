"""Pictures of runs, models and spin glasses. Each function takes `ax` and returns it.

They need matplotlib, which is imported when the first is drawn.
"""

from edakit.plots.graphs import network, region_graph
from edakit.plots.runs import convergence, marginals, run_times
from edakit.plots.spins import spin_glass

__all__ = ["convergence", "marginals", "network", "region_graph", "run_times", "spin_glass"]
