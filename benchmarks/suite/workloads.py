"""Inputs that several benchmarks share."""

import edakit as ek

KINDS = ["tables", "clauses", "pairs"]


def write_cnf(problem, folder):
    path = folder / f"random-{problem.n}.cnf"
    clauses = problem.clauses
    lines = "".join(f"{' '.join(map(str, clause))} 0\n" for clause in clauses)
    path.write_text(f"p cnf {problem.n} {len(clauses)}\n{lines}")
    return path


def problem_of(kind, n):
    side = round(n**0.5)
    return {
        "tables": lambda: ek.problems.kauffman(n, 3, rng=1000),
        "clauses": lambda: ek.problems.random_sat(n, int(4.3 * n), rng=1000),
        "pairs": lambda: ek.problems.random_ising(side, rng=1000),
    }[kind]()
