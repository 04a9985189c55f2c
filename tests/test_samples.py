"""Files that a release wrote open whole, and their runs carry on.

The files never change. `python tests/test_samples.py FOLDER` writes a new set with the installed edakit.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from test_contract import ALGORITHMS, ON_BLACK_BOXES, formula

import edakit as ek

RELEASE = Path(__file__).parent / "samples" / "0.1.0"
STOPPED_AT = 4  # the generation; by then, a search and its rivals have all had a turn


def random_form(n, low, high):
    return np.random.default_rng(0).integers(low, high, (n, n))


def knapsack():
    weights = np.random.default_rng(0).integers(1, 30, 60)
    linear = 2 * 400 * weights + np.arange(60)
    return ek.Qubo(np.outer(weights, weights) - np.diag(linear))


def glass():
    return ek.problems.random_ising(6, 3, couplings="gaussian", periodic=True, rng=0)


def hard_formula():
    soft, hard = (ek.problems.random_sat(150, m, rng=m).clauses for m in (900, 300))
    return ek.MaxSat(soft, hard=hard)


def trap(x):
    ones = x.reshape(-1, 4).sum(axis=1)
    return int(np.where(ones == 4, 4, 3 - ones).sum())


def weighted_clauses(x):
    return formula().evaluate(x)


#: A problem for each method that the default chose, and the limits that led to it.
DEFAULTS = {
    "narrow": lambda: (ek.problems.hoens_ising(7, 1), {}),
    "glass": lambda: (glass(), {}),
    "glass with a target": lambda: (glass(), {"target": -1000}),
    "glass by generations": lambda: (glass(), {"max_generations": 100}),
    "large glass by generations": lambda: (ek.problems.random_ising(56, rng=0), {"max_generations": 100}),
    "kauffman": lambda: (ek.problems.kauffman(200, 3, rng=0), {}),
    "dense": lambda: (ek.Qubo(random_form(100, -100, 101)), {}),
    "knapsack": lambda: (knapsack(), {}),
    "maxsat": lambda: (ek.problems.random_sat(100, 1000, rng=0), {}),
    "partial maxsat": lambda: (hard_formula(), {}),
    "maxsat by generations": lambda: (hard_formula(), {"max_generations": 100}),
    "large max2sat": lambda: (ek.problems.random_sat(1500, 10_000, 2, rng=0), {}),
    "3-sat": lambda: (ek.problems.random_sat(200, 960, rng=0), {}),
    "large 3-sat": lambda: (ek.problems.random_sat(1500, 6900, rng=0), {}),
    "black box": lambda: (ek.BlackBox(trap, 40, sense="max"), {}),
    "black box on a budget": lambda: (ek.BlackBox(trap, 40, sense="max"), {"max_evaluations": 500}),
    "black box with ones": lambda: (ek.BlackBox(trap, 40, sense="max", ones=(5, 20)), {}),
    "noisy black box": lambda: (ek.BlackBox(trap, 40, sense="max", noisy=True), {}),
}


def call(name):
    """Return the problem, the algorithm and the limits of a sample."""
    kind, _, rest = name.partition("-")
    rest = rest.replace("_", " ")
    if kind == "default":
        problem, limits = DEFAULTS[rest]()
        return problem, None, limits
    problem = ek.BlackBox(weighted_clauses, 16, sense="min") if kind == "box" else formula(name=rest)
    return problem, ALGORITHMS[rest], {}


def figures(result):
    own = {name: getattr(result, name) for name in ("fun", "nit", "nfev", "nfev_best", "counters", "status")}
    return own | {
        "method": type(result.algorithm).__name__,
        "ones": [int(result.x.sum()), int(result.population.sum())],
        "best": result.history["best"].tolist(),
        "columns": sorted(result.history),
    }


def run_study(folder, **options):
    problems = {"formula": formula(), "box": ek.BlackBox(trap, 40, sense="max")}
    algorithms = {"default": None, "UMDA": ek.UMDA(population_size=20)}
    return ek.experiments.run_trials(problems, algorithms, 1, max_generations=2, folder=folder, **options)


def write_samples(folder):
    names = [f"default-{name}" for name in DEFAULTS]
    names += [f"additive-{name}" for name in ALGORITHMS if name != "default"]
    names += [f"box-{name}" for name in ON_BLACK_BOXES if name != "default"]
    folder.mkdir(parents=True)
    lines = []
    for name in (name.replace(" ", "_") for name in names):
        problem, algorithm, limits = call(name)
        result = ek.solve(
            problem,
            algorithm,
            rng=1,
            callback=lambda so_far: so_far.nit >= STOPPED_AT,
            checkpoint=folder / f"{name}.checkpoint.npz",
            **limits,
        )
        result.save(folder / f"{name}.result.npz")
        lines.append(json.dumps({"name": name} | figures(result)))
    (folder / "figures.jsonl").write_text("\n".join(lines) + "\n")
    run_study(folder / "trials", workers=1)


if __name__ == "__main__":
    sys.exit(write_samples(Path(sys.argv[1])))

FIGURES = {
    row.pop("name"): row for row in map(json.loads, (RELEASE / "figures.jsonl").read_text().splitlines())
}


@pytest.mark.parametrize("name", FIGURES)
@pytest.mark.parametrize("kind", ["result", "checkpoint"])
def test_a_released_file_opens_whole(name, kind):
    loaded = ek.Result.load(RELEASE / f"{name}.{kind}.npz")
    problem, algorithm, _ = call(name)
    assert figures(loaded) == FIGURES[name]
    assert problem.evaluate(loaded.x) == loaded.fun
    assert algorithm is None or isinstance(algorithm, ek.EDA) or loaded.algorithm == algorithm


@pytest.mark.parametrize("name", FIGURES)
def test_a_released_checkpoint_carries_on(name, tmp_path):
    path = shutil.copy(RELEASE / f"{name}.checkpoint.npz", tmp_path)
    stored, (problem, algorithm, limits) = ek.Result.load(path), call(name)
    result = ek.solve(
        problem, algorithm, callback=lambda so_far: so_far.nit >= STOPPED_AT + 4, checkpoint=path, **limits
    )
    assert result.nit > STOPPED_AT or result.optimal
    assert result.optimal >= stored.optimal
    assert problem.evaluate(result.x) == result.fun
    assert problem.signed(result.fun) >= problem.signed(stored.fun)
    assert result.history["best"][:STOPPED_AT].tolist() == stored.history["best"][:STOPPED_AT].tolist()
    assert ek.Result.load(path).nit == result.nit


def test_released_trials_are_found_again(tmp_path):
    folder = shutil.copytree(RELEASE / "trials", tmp_path / "trials")
    stored = {ek.Result.load(path).elapsed for path in folder.iterdir()}
    study = run_study(folder, workers=1)
    found = [trial.result.elapsed in stored for trial in study.trials]
    assert found == [True] * 4
