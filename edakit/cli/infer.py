"""``edakit infer``."""

import argparse
import json
import math
from pathlib import Path

import edakit as ek
from edakit.cli import loading

SUMMARY = "find log Z, the marginals and the most probable state of a problem's Boltzmann distribution"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    loading.add_arguments(parser)
    parser.add_argument("--evidence", metavar="FILE", help="observed states, in a UAI evidence file")
    parser.add_argument(
        "--beta", type=float, default=1.0, metavar="B", help="the inverse temperature (default: 1)"
    )


def run(options: argparse.Namespace) -> str:
    """Return the report of the inference."""
    problem = loading.load(options)
    evidence = ek.io.read_evidence(options.evidence) if options.evidence else {}
    for variable, state in evidence.items():
        if variable >= problem.n or state >= problem.states[variable]:
            raise ValueError(
                f"{options.evidence}: {options.problem} has no variable {variable} with a state {state}"
            )
    tree = ek.inference.JunctionTree(problem, options.beta, evidence)
    marginals = [marginal.tolist() for marginal in tree.marginals()]
    points, values = tree.most_probable()
    log_z, x, value = tree.log_partition, points[0].tolist(), values.item()
    if options.json:
        sums = {"log_partition": log_z, "log10_partition": log_z / math.log(10), "marginals": marginals}
        return json.dumps({**sums, "x": x, "fun": value, "width": tree.width, "evidence": evidence})
    lines = [
        f"log Z          {log_z:.12g} (log10 {log_z / math.log(10):.12g})",
        f"evidence       {f'{len(evidence)} variables' if options.evidence else _no_evidence(options)}",
        f"width          {tree.width}",
        f"most probable  {' '.join(map(str, x))}",
        f"its value      {value:.12g} (probability {tree.probability(x):.6g})",
        "marginals",
    ]
    lines += (f"{variable:>6}  {' '.join(f'{p:.6f}' for p in own)}" for variable, own in enumerate(marginals))
    return "\n".join(lines)


def _no_evidence(options: argparse.Namespace) -> str:
    """Point out an evidence file that lies beside the model, as the competitions' do."""
    beside = Path(f"{options.problem}.evid"), Path(options.problem).with_suffix(".evid")
    return next((f"none; to use {path}, give it as --evidence" for path in beside if path.exists()), "none")
