"""The outcomes of trials, and their statistics."""

import math
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from edakit.base import checks
from edakit.experiments.table import Table
from edakit.search import Result


@dataclass(frozen=True)
class Trial:
    """One run.

    Attributes
    ----------
    problem, algorithm : str
    index, seed : int
    result : Result or None
    error : str or None
        The traceback, if the run raised an exception.
    success : bool or None
        Whether it reached the target, or else a proven optimum. None if there was no way to tell.
    """

    problem: str
    algorithm: str
    index: int
    seed: int
    result: Result | None
    error: str | None
    success: bool | None

    @property
    def evaluations(self) -> int:
        """Those up to the first hit; all, if there was none or the function is noisy."""
        result = self.result
        if result is None:
            return 0
        if not self.success or result.stderr is not None:
            return result.nfev
        return result._nfev_hit or result.nfev_best


@dataclass(frozen=True, repr=False)
class Study:
    """What `run_trials` returns. Its `trials` are in the order of problem, algorithm and index."""

    trials: list[Trial]

    def __repr__(self) -> str:
        failed = [trial for trial in self.trials if trial.error]
        note = f"\n{len(failed)} trials raised an exception. The first:\n{failed[0].error}" if failed else ""
        if all(trial.success is False and not trial.error for trial in self.trials):
            note = "\nNo trial succeeded. Without a target, only a proven optimum counts."
        return f"{self.summary()}{note}"

    def summary(self, confidence: float = 0.95) -> Table:
        """Return a row for each problem and algorithm.

        "rate" is the share of successes, and "low" and "high" are Wilson's interval. "generations", its
        deviation and "evaluations" are means over the successes. The expected costs are those of all trials
        over the successes: what restarting until the first success takes. "mean" is that of the best values.
        A success counts its evaluations up to the first hit. A trial that raised an exception is no success.
        """
        from statistics import NormalDist  # slow to import

        if not 0 < checks.real("confidence", confidence) < 1 - 1e-15:
            raise ValueError(f"confidence must be above 0 and below 1, not {confidence}")
        z = NormalDist().inv_cdf((1 + confidence) / 2)
        groups = groupby(self.trials, lambda trial: (trial.problem, trial.algorithm))
        return Table([_summarise(list(trials), z) for _, trials in groups])

    def table(self) -> Table:
        """Return a row for each trial."""
        figures = "fun", "nit", "nfev", "nfev_best", "elapsed"
        return Table(
            [
                {name: getattr(trial, name) for name in ("problem", "algorithm", "index", "seed", "success")}
                | {name: getattr(trial.result, name, math.nan) for name in figures}
                | {"status": trial.result.status if trial.result else "error"}
                for trial in self.trials
            ]
        )


def _summarise(trials: list[Trial], z: float) -> dict[str, Any]:
    results = [trial.result for trial in trials if trial.result]
    hits = [trial.result for trial in trials if trial.result and trial.success]
    n, is_judged = len(trials), any(trial.success is not None for trial in trials)
    rate, per_hit = (
        (len(hits) / n, 1 / len(hits) if hits else math.inf) if is_judged else (math.nan, math.nan)
    )
    centre, half = (
        (n * rate + z * z / 2) / (n + z * z),
        z * math.sqrt(n * rate * (1 - rate) + z * z / 4) / (n + z * z),
    )
    generations = _mean([hit.nit for hit in hits])
    squares = sum((hit.nit - generations) ** 2 for hit in hits)
    return {
        "problem": trials[0].problem,
        "algorithm": trials[0].algorithm,
        "trials": n,
        "errors": n - len(results),
        "successes": len(hits),
        "rate": rate,
        "low": 0.0 if rate == 0 else centre - half,
        "high": 1.0 if rate == 1 else centre + half,
        "generations": generations,
        "generations_sd": math.sqrt(squares / (len(hits) - 1)) if len(hits) > 1 else math.nan,
        "evaluations": _mean([trial.evaluations for trial in trials if trial.success]),
        "expected_evaluations": sum(trial.evaluations for trial in trials) * per_hit,
        "expected_seconds": sum(result.elapsed for result in results) * per_hit,
        "mean": _mean([result.fun for result in results]),
    }


def _mean(values: list[float]) -> float:
    return sum(values) / len(values) if values else math.nan
