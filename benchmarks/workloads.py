"""Inputs that several benchmarks share."""


def write_cnf(problem, folder):
    path = folder / f"random-{problem.n}.cnf"
    clauses = problem.clauses
    lines = "".join(f"{' '.join(map(str, clause))} 0\n" for clause in clauses)
    path.write_text(f"p cnf {problem.n} {len(clauses)}\n{lines}")
    return path
