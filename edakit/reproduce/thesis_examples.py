"""The worked examples of thesis chapters 1 to 5."""

import itertools

import edakit as ek
from edakit.inference import JunctionTree
from edakit.reproduce import cells
from edakit.reproduce.items import Output, Run, item


@item("table-3.1", "The joint distribution of the alarm example")
def alarm(run: Run) -> Output:
    """Multiply out a Bayesian network."""
    rings = [[[1, 0], [0.1, 0.9]], [[0.2, 0.8], [0.05, 0.95]]]
    house = ek.BayesianNetwork([[1, 2], [], []], [rings, [0.99, 0.01], [0.999, 0.001]])
    joint = JunctionTree(house).marginal([0, 1, 2])
    printed = "0.98901 0.000099 0.001998 0.0000005 0 0.000891 0.007992 0.0000095"
    rows = itertools.product(["no", "yes"], repeat=3)
    for row, value, ours in zip(rows, printed.split(), joint.flat, strict=True):
        yield cells.digits("alarm {}, burglar {}, earthquake {}".format(*row), "probability", value, ours)
    yield cells.digits("sum", "probability", "1", joint.sum())
