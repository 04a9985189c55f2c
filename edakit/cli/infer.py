"""``edakit infer``."""

import argparse
import json
import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import edakit as ek
from edakit.cli import loading

SUMMARY = "find log Z, the marginals and the most probable state of a problem's Boltzmann distribution"
_APPROXIMATE: dict[str, Callable[..., ek.inference.Beliefs]] = {
    "approximate": ek.inference.approximate,
    "gbp": ek.inference.gbp,
    "cccp": ek.inference.cccp,
    "mean-field": ek.inference.mean_field,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    loading.add_arguments(parser)
    parser.add_argument(
        "--beta", type=float, default=1.0, metavar="B", help="the inverse temperature (default: 1)"
    )
    parser.add_argument(
        "--method",
        choices=["auto", "exact", *_APPROXIMATE],
        default="auto",
        help="default: exact if that fits into the memory limit, or else approximate",
    )


def run(options: argparse.Namespace) -> str:
    """Return the report of the inference."""
    problem = loading.load(options)
    evidence = loading.load_evidence(options, problem)
    report = _infer(problem, options.beta, evidence, options.method)
    log_z = report["log_partition"]
    if options.json:
        fun = report["fun"] if math.isfinite(report["fun"]) else None
        return json.dumps(
            report | {"log10_partition": log_z / math.log(10), "fun": fun, "evidence": evidence}
        )
    if report["exact"]:
        method, point = f"exact, on a junction tree of width {report['width']}", "most probable"
        chance = f" (probability {report['probability']:.6g})"
    else:
        ending = f"{'converged' if report['converged'] else 'NOT converged'} after {report['iterations']}"
        method, point, chance = f"approximate: {report['method']}, {ending} iterations", "best found", ""
    lines = [
        f"method         {method}",
        *([f"not exact, as  {report['reason']}"] if "reason" in report else []),
        *(f"warning        {warning}" for warning in report.get("warnings", ())),
        f"log Z          {log_z:.12g} (log10 {log_z / math.log(10):.12g})",
        f"evidence       {f'{len(evidence)} variables' if options.evidence else _no_evidence(options)}",
        f"{point:<15}{' '.join(map(str, report['x']))}",
        f"its value      {report['fun']:.12g}{chance}",
        "marginals",
    ]
    lines += (f"{i:>6}  {' '.join(f'{p:.6f}' for p in own)}" for i, own in enumerate(report["marginals"]))
    return "\n".join(lines)


def _infer(
    problem: ek.AdditiveFunction, beta: float, evidence: dict[int, int], method: str
) -> dict[str, Any]:
    if method in _APPROXIMATE:
        return _approximately(problem, beta, evidence, method)
    try:
        return _exactly(problem, beta, evidence)
    except ek.TooLargeError as error:
        if method == "exact":
            raise
        reason = str(error).partition(";")[0]  # without the advice
    return _approximately(problem, beta, evidence, "approximate") | {"reason": reason}


def _exactly(problem: ek.AdditiveFunction, beta: float, evidence: dict[int, int]) -> dict[str, Any]:
    tree = ek.inference.JunctionTree(problem, beta, evidence)
    marginals = [marginal.tolist() for marginal in tree.marginals()]
    points, values = tree.most_probable()
    return {
        "exact": True,
        "method": "junction tree",
        "width": tree.width,
        "log_partition": tree.log_partition,
        "marginals": marginals,
        "x": points[0].tolist(),
        "fun": values.item(),
        "probability": tree.probability(points[0]),
    }


def _approximately(
    problem: ek.AdditiveFunction, beta: float, evidence: dict[int, int], method: str
) -> dict[str, Any]:
    with warnings.catch_warnings(record=True, action="always") as caught:
        beliefs = _APPROXIMATE[method](problem, beta, evidence)
    if not math.isfinite(beliefs.log_partition):
        raise ValueError(f"{method} found no beliefs that avoid the forbidden states; try another --method")
    points = [ek.inference.max_product(beliefs.graph or problem, evidence).x, beliefs.decode()]
    if not evidence and (problem.states == 2).all():
        points = list(ek.KernighanLin().climb(problem, points))
    best = points[problem.score(points).argmax()]
    return {
        "exact": False,
        "method": beliefs.method,
        "converged": beliefs.converged,
        "iterations": beliefs.iterations,
        "warnings": [str(warning.message) for warning in caught],
        "log_partition": beliefs.log_partition,
        "marginals": [marginal.tolist() for marginal in beliefs.marginals()],
        "x": best.tolist(),
        "fun": problem.evaluate(best),
    }


def _no_evidence(options: argparse.Namespace) -> str:
    """Point out an evidence file that lies beside the model, as the competitions' do."""
    beside = Path(f"{options.problem}.evid"), Path(options.problem).with_suffix(".evid")
    return next((f"none; to use {path}, give it as --evidence" for path in beside if path.exists()), "none")
