"""Where both sides have names for variables or states, they are matched by name."""

import itertools
import math
import pickle

import dimod
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import edakit as ek
from edakit import inference, information, plots
from edakit.base import storage
from edakit.interop import DimodSampler, from_dimod, to_dimod, to_networkx
from edakit.learning import Kikuchi, chow_liu, independence_graph, learn_network, learn_polytree
from edakit.models.information import Empirical, relative_entropy

ROWS = [("no", "dry")] * 12 + [("no", "wet")] * 3 + [("yes", "dry")] * 1 + [("yes", "wet")] * 4
WORDS = pd.DataFrame(ROWS * 10, columns=["rain", "lawn"])
FRAME = WORDS.astype("category")
MODELS = {
    "fit": lambda frame: ek.BayesianNetwork.fit({"lawn": ["rain"], "rain": []}, frame),
    "learn_network": learn_network,
    "chow_liu": lambda frame: chow_liu(frame, rng=1),
    "polytree": lambda frame: learn_polytree(frame, rng=1),
    "kikuchi": lambda frame: Kikuchi(frame, [["rain", "lawn"]], prior=0),
}


def backwards(frame):
    """The same data, with the columns and the categories of each in the opposite order."""
    return frame.iloc[:, ::-1].apply(lambda own: own.cat.reorder_categories(own.cat.categories[::-1]))


def stored(thing, folder):
    storage.write(folder / "model.npz", {"model": thing})
    return storage.read(folder / "model.npz")["model"]


def chance(model, x):
    return model.weight(x) if isinstance(model, Kikuchi) else model.probability(x)


def column(values, categories=None):
    return pd.DataFrame({"a": pd.Categorical(values, categories)})


@pytest.fixture(scope="module")
def network():
    return MODELS["fit"](FRAME)


@pytest.mark.parametrize("name", MODELS)
def test_points_go_by_the_names_of_their_states(name, tmp_path):
    fitted, one = MODELS[name](FRAME), pd.DataFrame({"lawn": ["wet"], "rain": ["yes"]})
    for model in fitted, stored(fitted, tmp_path), pickle.loads(pickle.dumps(fitted)):
        assert (model.labels, model.state_names) == (("rain", "lawn"), (("no", "yes"), ("dry", "wet")))
        for x in one, one.astype("category"), one.iloc[0], one.iloc[0].to_dict(), [1, 1]:
            assert chance(model, x) == pytest.approx(0.2)
            assert inference.JunctionTree(model.to_additive()).probability(x) == pytest.approx(0.2)
            assert np.exp(model.to_additive().evaluate(x)) == pytest.approx(0.2)
        two = {"lawn": ["wet", "wet"], "rain": ["no", "yes"]}
        for x in two, pd.DataFrame(two).to_dict("records"):
            assert chance(model, x) == pytest.approx([0.15, 0.2])
            assert inference.JunctionTree(model.to_additive()).probability(x) == pytest.approx([0.15, 0.2])
        assert chance(model, backwards(FRAME)).tolist() == chance(model, FRAME).tolist()
    assert one.to_numpy().tolist() == [["wet", "yes"]]


@pytest.mark.parametrize(
    "categories",
    [
        ["z", "m", "a"],
        [-1, 1, 0],
        [0.5, 1.5, 1],
        ["2", "1", "7"],
        pd.interval_range(0, 3),
        pd.date_range("2020-01-01", periods=3),
        pd.Index([(0, 1), (1, 0), (1, 1)], tupleize_cols=False),
        [0, 1, 2],
    ],
    ids=["text", "spins", "fractions", "numerals", "intervals", "dates", "tuples", "numbers"],
)
def test_declared_categories_are_kept(categories, tmp_path):
    whole = pd.DataFrame({"a": pd.Categorical.from_codes([0, 0, 1, 2], categories)})
    fitted = ek.BayesianNetwork.fit([[]], whole[:3], prior=1)
    assert Empirical(whole[:3]).marginal("a") == pytest.approx([2 / 3, 1 / 3, 0])
    for model, (row, share) in itertools.product([fitted, stored(fitted, tmp_path)], enumerate([3, 3, 2, 1])):
        alone = whole[row : row + 1].apply(lambda own: own.cat.remove_unused_categories())
        assert model.probability(alone) == pytest.approx([share / 6])
    assert set(fitted.sample(200, rng=1).ravel()) == {0, 1, 2}


def test_numbers_that_were_read_as_text_are_names():
    fitted = ek.BayesianNetwork.fit([[]], column(["1", "2", "2", "2"]))
    assert fitted.probability(pd.DataFrame({"a": [1, 2]})) == pytest.approx([0.25, 0.75])


def test_a_single_category_is_certain():
    assert ek.BayesianNetwork.fit([[]], column(["x"]), prior=1).table("a").tolist() == [1]


def test_states_that_cannot_be_matched_are_refused(network):
    with pytest.raises(ValueError, match="column 'rain' of x has the state 'maybe'"):
        network.probability(pd.DataFrame({"rain": ["maybe"], "lawn": ["wet"]}))
    with pytest.raises(ValueError, match="has the state True"):
        network.probability({"rain": True, "lawn": "wet"})
    with pytest.raises(ValueError, match="'lawn' is missing"):
        network.probability({"rain": "yes"})
    with pytest.raises(ValueError, match="has no names for its 2 states"):
        ek.BayesianNetwork([[]], [[0.9, 0.1]], labels="a").probability(column(["yes"]))
    with pytest.raises(ValueError, match="its categories need 3"):
        ek.BayesianNetwork.fit([[]], column(["x"], list("xyz")), states=2)
    with pytest.raises(ValueError, match="its categories need 3"):
        learn_network(column(["x", "y"], list("xyz")), states=2)
    for use in Empirical, ek.BayesianNetwork.fit([[]], column(["x", "y"])).probability:
        with pytest.raises(ValueError, match=r"column 'a' of \w+ has missing values"):
            use(column(["x", None]))


def test_states_may_be_named_by_hand():
    made = ek.BayesianNetwork([[], []], [[0.9, 0.1], [0.5, 0.5]], labels="ab", state_names={"a": ["y", "n"]})
    assert made.probability({"b": 0, "a": "n"}) == pytest.approx(0.05)
    with pytest.raises(ValueError, match="state_names must give 0 2 different names"):
        ek.BayesianNetwork([[]], [[0.9, 0.1]], state_names=[["y", "y"]])


def test_numbered_columns_are_names_too():
    frame = pd.DataFrame([[0, 1], [0, 1], [1, 1], [0, 0]])
    fitted = ek.BayesianNetwork.fit([[], []], frame)
    assert fitted.log_likelihood(frame[[1, 0]]) == fitted.log_likelihood(frame)
    assert relative_entropy(Empirical(frame), Empirical(frame[[1, 0]])) == 0
    assert relative_entropy(Empirical(frame[[1, 0]]), Empirical(frame)) == 0
    assert ek.BayesianNetwork.fit([[], []], frame[[1, 0]]).table(0).tolist() == [0.75, 0.25]


def test_the_numbers_of_states_go_by_name():
    frame = pd.DataFrame({"a": [0, 1], "b": [0, 1]})
    for states in {"b": 4, "a": 3}, pd.Series({"b": 4, "a": 3}):
        assert Empirical(frame, states).states.tolist() == [3, 4]
        assert ek.BayesianNetwork.fit([[], []], frame, states=states).states.tolist() == [3, 4]


def test_labels_survive_a_file(tmp_path):
    frame = FRAME.set_axis([("x", 0), ("x", 1)], axis=1)
    for model in independence_graph(frame), learn_network(frame):
        assert stored(model, tmp_path).labels == (("x", 0), ("x", 1))


def test_a_start_is_matched_by_name():
    table = [[0, 1], [1, 0]]
    names = {"lawn": ["wet", "dry"], "rain": ["no", "yes"]}
    start = ek.BayesianNetwork([[], [0]], [[1, 0], table], labels=["lawn", "rain"], state_names=names)
    assert learn_network(FRAME, start=start, moves="add").edges == [(1, 0)]
    assert MODELS["kikuchi"](FRAME).sample(3, rng=1, cycles=0, start=start).tolist() == [[1, 1]] * 3


def test_divergences_go_by_name():
    rainy = WORDS[WORDS.rain == "yes"].astype("category")
    wholes = (
        Empirical(FRAME),
        Empirical(backwards(FRAME)),
        WORDS.value_counts(["lawn", "rain"], normalize=True),
    )
    wholes += (pd.crosstab(WORDS.lawn, WORDS.rain, normalize=True),)
    parts = Empirical(rainy), rainy.value_counts(normalize=True), pd.crosstab(rainy.rain, rainy.lawn) / 50
    for part, whole in itertools.product(parts, wholes):
        assert relative_entropy(part, whole) == pytest.approx(2)
        assert relative_entropy(whole, part) == math.inf
    shares = WORDS.rain.value_counts(normalize=True)
    assert relative_entropy(shares, shares[::-1]) == 0
    assert relative_entropy(Empirical(FRAME[["rain"]]), shares[::-1]) == pytest.approx(0)
    assert information.pairwise_mutual_information(backwards(FRAME)).loc["rain", "lawn"] == pytest.approx(
        information.mutual_information(Empirical(FRAME), "rain", "lawn")
    )


@pytest.mark.parametrize(
    "infer",
    [inference.JunctionTree, inference.approximate, inference.gbp, inference.cccp, inference.mean_field],
)
@pytest.mark.parametrize("evidence", [{"lawn": "wet"}, {"lawn": 1}, {1: "wet"}, {1: 1}])
def test_evidence_goes_by_name(infer, evidence, network):
    assert infer(network, 1, evidence).marginal("rain") == pytest.approx([3 / 7, 4 / 7], abs=1e-4)


def test_evidence_in_other_places(network):
    assert inference.max_product(network, {"lawn": "wet"}).x.tolist() == [1, 1]
    tree = inference.JunctionTree(network, evidence={"lawn": "wet"})
    assert tree.probability([[1, 1], [1, 0]]) == pytest.approx([4 / 7, 0])
    assert inference.gbp(network).factorize().probability({"lawn": "wet", "rain": "yes"}) == pytest.approx(
        0.2
    )
    for evidence, message in ({"sun": 1}, "'sun'"), ({"lawn": "x"}, "'x'"), ({"lawn": 0, 1: 1}, "two states"):
        with pytest.raises(ValueError, match=message):
            inference.JunctionTree(network, evidence=evidence)


@pytest.mark.parametrize(("labels", "first"), [((2, 0, 1), 2), ((10, 20, 30), 10), ((10, 20, 30), 0)])
def test_a_number_that_is_a_label_means_that_variable(labels, first):
    chain = ek.Ising({(0, 1): 1.0, (1, 2): 1.0}, labels=labels)
    for infer in inference.JunctionTree, inference.approximate:
        answer = infer(chain, 1, {first: 1})
        assert answer.marginals()[0].tolist() == answer.marginal(first).tolist() == [0, 1]


@pytest.mark.parametrize("labels", ["abc", (2, 0, 1)])
def test_dimod_states_go_by_name(labels):
    a, b, c = labels
    bqm = dimod.BQM("BINARY")
    bqm.add_linear_from({a: 1, b: 2, c: 4})
    assert from_dimod(bqm).evaluate(np.eye(3)).tolist() == [1, 2, 4]
    assert to_dimod(from_dimod(bqm)) == bqm
    rows = [{b: 0, c: 0, a: 1}, {a: 0, b: 1, c: 0}, {c: 1, a: 0, b: 0}]
    for states, energies in (rows, [1, 2, 4]), (pd.DataFrame(rows), [1, 2, 4]), (pd.Series(rows[0]), [1]):
        options = {"algorithm": ek.UMDA(), "max_evaluations": 1, "seed": 1}
        assert DimodSampler().sample(bqm, initial_states=states, **options).record.energy.tolist() == energies


def test_a_models_own_labels_in_another_order_rename_nothing(network):
    graph = to_networkx(network, labels=["lawn", "rain"])
    assert (list(graph), list(graph.edges)) == (["lawn", "rain"], [("rain", "lawn")])
    assert list(to_networkx(network, labels={"lawn": "L", "rain": "R"}).edges) == [("R", "L")]


def test_plots_go_by_name(network):
    def texts(model, **options):
        ax = plots.network(model, ax=Figure().subplots(), **options)
        return {text.get_text(): tuple(text.get_position()) for text in ax.texts}

    places = {"lawn": (1, 2), "rain": (3, 4)}
    for positions in places, pd.DataFrame(places).T:
        assert texts(network, positions=positions) == places
        assert (
            texts(ek.BayesianNetwork.independent(2, 0.5), positions=positions, labels=network.labels)
            == places
        )
    assert texts(network, labels=["lawn", "rain"]) == texts(network)
    assert texts(network, labels={"lawn": "L", "rain": "R"}, positions=places) == {"L": (1, 2), "R": (3, 4)}
    magnet, x = ek.Ising({(0, 1): 1}, labels=network.labels), pd.Series({"lawn": 1, "rain": 0})
    up = plots.spin_glass(magnet, x, positions=places, ax=Figure().subplots()).collections[0]
    assert up.get_offsets().tolist() == [[1, 2]]
