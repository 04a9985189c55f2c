"""The course of single runs, and the run times of many."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from operator import attrgetter
from typing import TYPE_CHECKING, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from edakit.base import checks
from edakit.experiments import Study, Trial
from edakit.plots import canvas
from edakit.search import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COSTS = {"evaluations": "evaluations", "generations": "result.nit", "seconds": "result.elapsed"}


def convergence(
    results: Result | Mapping[str, Result],
    *,
    against: Literal["generations", "evaluations"] = "generations",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the best value so far, and dashed the population's mean.

    Parameters
    ----------
    results : Result, or dict of them by label
    against : {"generations", "evaluations"}, default "generations"
    ax : matplotlib.axes.Axes, optional
    """
    named = results if isinstance(results, Mapping) else {"best": results}
    for result in named.values() or [results]:
        checks.instance("results", result, Result, "a Result, or a dict of them")
    checks.choice("against", against, ("generations", "evaluations"))
    ax, handles = canvas.axes(ax), []
    for label, result in named.items():
        history = result.history
        x = history["nfev"] if against == "evaluations" else np.arange(len(history["best"]))
        handles += ax.step(x, history["best"], where="post", label=str(label), marker="o", markevery=[-1])
        mean = ax.plot(x, history["mean"], "--", color=handles[-1].get_color(), linewidth=1, label="mean")
    canvas.legend(ax, handles if named is results else handles + mean)
    ax.set(xlabel=against, ylabel="value")
    ax.locator_params(axis="x", integer=True)
    return ax


def marginals(steps: Iterable[Result | ArrayLike], *, ax: "Axes | None" = None) -> "Axes":
    """Draw the share of ones in each variable and generation as a colour.

    Unless all variables are bits, it is the share that has the state of the last result's best point.

    Parameters
    ----------
    steps : list of Result, or array_like of shape (generations, n)
        The results that ``solve(..., callback=steps.append)`` collects, or the shares themselves.
    ax : matplotlib.axes.Axes, optional
    """
    checks.instance("steps", steps, Iterable, "the list that solve(..., callback=steps.append) fills")
    steps = list(steps)
    shown: ArrayLike = 1
    label = "share of ones"
    if steps and isinstance(steps[-1], Result) and not steps[-1]._population.space.is_bits:
        shown, label = steps[-1].x, "share with the best point's state"
    # A copy takes the unpacked population with it, which the result itself would keep.
    rows = [
        (replace(step).population == shown).mean(axis=0) if isinstance(step, Result) else step
        for step in steps
    ]
    shares = checks.numeric("steps", cast(ArrayLike, rows))
    if shares.ndim != 2 or not shares.size or shares.min() < 0 or shares.max() > 1:
        raise ValueError("steps must have a result or a row of shares from 0 to 1 for each generation")
    ax = canvas.axes(ax)
    image = ax.imshow(shares.T, cmap="RdBu_r", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label=label)
    ax.set(xlabel="generation", ylabel="variable")
    ax.locator_params(integer=True)
    return ax


def run_times(
    study: Study,
    *,
    against: Literal["evaluations", "generations", "seconds"] = "evaluations",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the share of the trials that succeeded within a cost, for each problem and algorithm.

    A curve ends at its rate of success, and at the cost of its longest trial.

    Parameters
    ----------
    study : edakit.experiments.Study
    against : {"evaluations", "generations", "seconds"}, default "evaluations"
        The flips of a local search on an additive problem are no evaluations, so compare those by seconds.
    ax : matplotlib.axes.Axes, optional
    """
    checks.instance("study", study, Study, "what run_trials returns")
    checks.choice("against", against, _COSTS)
    if all(trial.success is None for trial in study.trials):
        raise ValueError("study has no trials that could succeed; give run_trials a target")
    groups: dict[tuple[str, str], list[Trial]] = defaultdict(list)
    for trial in study.trials:
        if trial.success is not None:
            groups[trial.problem, trial.algorithm].append(trial)
    ax, handles, has_one_problem = canvas.axes(ax), [], len({problem for problem, _ in groups}) == 1
    cost = attrgetter(_COSTS[against])
    spent = [cost(trial) for trial in study.trials if trial.result] or [1]
    for (problem, algorithm), trials in groups.items():
        hits = sorted(cost(trial) for trial in trials if trial.success)
        longest = max((cost(trial) for trial in trials if trial.result), default=min(spent))
        shares = np.append(np.arange(len(hits) + 1), len(hits)) / len(trials)
        label = algorithm if has_one_problem else f"{algorithm} on {problem}"
        handles += ax.step([min(spent), *hits, longest], shares, where="post", label=label)
    canvas.legend(ax, handles)
    scale = "log" if 0 < 20 * min(spent) < max(spent) else "linear"
    ax.set(xlabel=against, ylabel="share of trials solved", xscale=scale, ylim=(-0.03, 1.03))
    return ax
