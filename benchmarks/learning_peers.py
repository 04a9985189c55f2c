"""Times edakit's structure learning beside its peers in one run, on one thread, and prints Markdown tables.

Each time is the best of several rounds, in which the two sides take turns. Each learner gets the data in its
own format, and the conversion is not timed. Greedy searches end at different networks, so a second table
gives the BIC of each, in nats, computed here from its edges. Higher is better.

Both sides evaluate the function in compiled code. The time to the optimum is the total of five seeds,
failures included, over the number of hits. The Markov network EDAs learn different models, so they have no
answer to compare. edakit's generation is a whole one; pateda's is its learning and sampling alone, from the
same share of selected points.

Needs pybnesian, pyAgrum and pateda. hBOA has no Python package, so --hboa names the program built from
github.com/brianwgoldman/FastEfficientP3, unchanged. It takes its settings as "-name value" and writes the
file `dat_file`: a comment with its seconds up to the last improvement, then "fitness evaluations" for each
improvement, where the optimum has fitness 1.
"""

import argparse
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from inference_peers import SEED, edakit_sample, random_network
from loopy_peers import use_one_thread
from peers import compare, seconds

import edakit as ek

SEEDS = range(1, 6)
SELECTED = 0.3  # The share that edakit's algorithms select by default.


def bic(points, edges):
    """Return the log-likelihood of the bits, less log(N) / 2 for each free parameter."""
    score = 0.0
    for child, column in enumerate(points.T):
        parents = [parent for parent, other in edges if other == child]
        given = points[:, parents] @ (2 ** np.arange(len(parents)))
        for sign, cells in (1, 2 * given + column), (-1, given):
            counts = np.unique(cells, return_counts=True)[1]
            score += sign * counts @ np.log(counts)
        score -= 2 ** len(parents) * np.log(len(points)) / 2
    return score


def as_frame(points):
    import pandas

    return pandas.DataFrame(points).rename(columns=str).astype(str).astype("category")


def edakit_learner(points):
    return lambda: ek.learning.learn_network(points, penalty=0.5).edges


def pybnesian_learner(points):
    import pyarrow
    import pybnesian

    # pybnesian takes only categories of Arrow's plain strings.
    columns = [pyarrow.DictionaryArray.from_arrays(bits.astype(np.int8), ["0", "1"]) for bits in points.T]
    batch = pyarrow.record_batch(columns, names=[str(i) for i in range(len(columns))])

    def learn():
        network = pybnesian.hc(batch, bn_type=pybnesian.DiscreteBNType(), score="bic", operators=["arcs"])
        return [(int(parent), int(child)) for parent, child in network.arcs()]

    return learn


def pyagrum_learner(points):
    import pyagrum

    pyagrum.setNumberOfThreads(1)
    learner = pyagrum.BNLearner(as_frame(points))
    learner.setNumberOfThreads(1)
    learner.useScoreBIC()
    learner.useNoPrior()
    learner.useGreedyHillClimbing()
    return lambda: learner.learnDAG().arcs()


LEARNERS = {"edakit": edakit_learner, "pybnesian": pybnesian_learner, "pyAgrum": pyagrum_learner}


def structure(size, n):
    """Print the times, and return a row of scores."""
    parents, tables = random_network(n, 2)
    points = edakit_sample(parents, tables, size)
    networks = [list(learner(points)()) for learner in LEARNERS.values()]
    networks.append([(parent, child) for child, given in enumerate(parents) for parent in given])
    for peer in "pybnesian", "pyAgrum":
        compare(
            f"BIC structure learning, {size} rows x {n} bits",
            peer,
            lambda: seconds(edakit_learner(points)),
            lambda peer=peer: seconds(LEARNERS[peer](points)),
            rounds=3,
        )
    scores = " | ".join(f"{bic(points, edges):.1f} ({len(edges)} edges)" for edges in networks)
    return f"| {size} rows x {n} bits | {scores} |"


def edakit_run(n, order, size, seed):
    """Return the seconds, and whether the run found the optimum."""
    problem, algorithm = ek.problems.deceptive(n, order), ek.LFDA(population_size=size)
    start = time.perf_counter()
    result = ek.solve(problem, algorithm, rng=seed)
    return time.perf_counter() - start, result.fun == n


def hboa_run(program, n, order, size, seed):
    """Return the seconds, and whether the run found the optimum. hBOA gives up after n generations."""
    settings = (
        f"-problem DeceptiveTrap -length {n} -trap_size {order} -precision 65536 -fitness_limit 1"
        f" -optimizer HBOA -pop_size {size} -hill_climber no_action -eval_limit 100000000 -seed {seed}"
        " -experiment singlerun -dat_file run.dat -cfg_file run.cfg -solution_file best.dat"
        " -disable_solution_outfile 1 -disable_metadata 1 -verbosity 0"
    )
    with tempfile.TemporaryDirectory() as folder:
        duration = seconds(lambda: subprocess.run([program, *settings.split()], cwd=folder, check=True))
        comment, *improvements = (Path(folder) / "run.dat").read_text().splitlines()
    hit = float(improvements[-1].split()[0]) == 1
    return float(comment.split()[-1]) if hit else duration, hit


def per_hit(run):
    durations, hits = zip(*map(run, SEEDS), strict=True)
    assert any(hits), "no run found the optimum"
    return sum(durations) / sum(hits)


def optimum(program, n, order, size, hboa_size):
    compare(
        f"Learned network to the optimum, deceptive-{order}, n = {n}, LFDA with N = {size}",
        f"hBOA (N = {hboa_size})",
        lambda: per_hit(partial(edakit_run, n, order, size)),
        lambda: per_hit(partial(hboa_run, program, n, order, hboa_size)),
        rounds=2,
    )


def pateda_generation(problem, size, generations):
    """Return the mean seconds of MN-FDA's learning and sampling, over a run."""
    from pateda.learning.mnfda import LearnMNFDA
    from pateda.sampling.fda import SampleFDA

    rng, n, states = np.random.default_rng(1), problem.n, np.full(problem.n, 2)
    learner, sampler = LearnMNFDA(random_state=1), SampleFDA(size)
    points, total = rng.integers(2, size=(size, n)), 0.0
    for generation in range(generations):
        scores = problem.signed(problem.evaluate(points))
        best = np.argsort(scores)[-round(SELECTED * size) :]
        start = time.perf_counter()
        model = learner.learn(generation, n, states, points[best], scores[best])
        points = sampler.sample(n, model, states, rng=rng)
        total += time.perf_counter() - start
    return total / generations


def edakit_generation(problem, algorithm, generations):
    """Leave out generation 0, which has no model."""
    result = ek.solve(problem, algorithm, rng=1, max_generations=generations)
    return result.elapsed / result.nit


def markov(n, n_clauses, size, generations=10):
    problem = ek.problems.random_sat(n, n_clauses, rng=SEED)
    for options in {"operator": "MK1"}, {"operator": "MK2", "cycles": 5}:
        algorithm = ek.KikuchiEDA(population_size=size, **options)
        compare(
            f"KikuchiEDA generation ({algorithm.operator}), random 3-SAT, n = {n}, N = {size}",
            "pateda MN-FDA",
            partial(edakit_generation, problem, algorithm, generations),
            partial(pateda_generation, problem, size, generations),
            rounds=3,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hboa", metavar="PATH", help="that program; without it, its row is skipped")
    options = parser.parse_args()
    use_one_thread()
    print(f"| Work | edakit ({ek.SIMD_LEVEL}) | Peer | Ratio |\n|---|---|---|---|")
    scores = [structure(1000, 50), structure(3000, 200)]
    if options.hboa:
        optimum(Path(options.hboa).resolve(), 50, 5, size=7000, hboa_size=600)  # hBOA's fastest size found.
    markov(75, 325, 500)
    print(f"\n| BIC | {' | '.join(LEARNERS)} | True network |\n|---|---|---|---|---|", *scores, sep="\n")


if __name__ == "__main__":
    main()
