"""The table, the graph, its picture and the equations."""

import itertools
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest

import slicpy as sl
from slicpy.views.picture import place

MODEL = sl.parse("""
    tau ~ cauchy(0, 5, lower=0)
    cap ~ flat(lower=0, upper=1 + tau)
    a ~ normal(0, tau, n=levels(g))
    spread = std(a)
    y ~ bernoulli_logit(a[g] + x)
""")
DATA = {"g": list("uvwuvw"), "x": np.arange(6.0), "y": [0, 1, 1, 0, 0, 1]}
BOUND = MODEL(DATA)


def test_explain_gives_activities_shapes_and_constraints():
    table = sl.explain(BOUND)
    assert {name: table[name].activity for name in table} == sl.activity(BOUND)
    assert (table["a"].shape, table["a"].axes) == ((3,), ("g: 3",))
    assert (table["tau"].constraint, table["cap"].constraint) == (">= 0", "[0, 1 + tau]")
    assert table["y_likelihood"].shape == (6,)
    assert table.dimension == 4
    assert table.to_pandas().loc["y", "role"] == "observed"
    assert "A GLMM" in str(table)


def test_explain_names_rewrites_and_what_is_in_the_way_of_a_glmm():
    rng = np.random.default_rng(0)
    data = {"g": rng.integers(40, size=2000), "x": np.zeros(2000), "y": rng.integers(2, size=2000)}
    assert any("'a'" in sentence for sentence in sl.explain(MODEL(data)).rewrites)
    heavy = BOUND(a=~sl.cauchy(0, BOUND.tau, n=sl.levels(BOUND.g)))
    assert sl.explain(heavy).glmm.startswith("Not a GLMM")


def test_explain_works_before_data_and_on_a_model_that_cannot_run():
    table = sl.explain(MODEL)
    assert set(table.unbound) == {"g", "x"}
    assert (table["a"].shape, table["a"].axes) == (None, ("levels(g)",))
    discrete = sl.parse("k ~ poisson(3); y ~ normal(k, 1)")(y=1.0)
    assert "discrete" in sl.explain(discrete).obstacle
    assert "name" in str(sl.explain(sl.parse("")))


def test_the_graph_has_the_names_and_their_dependencies():
    graph = sl.graph(BOUND)
    assert isinstance(graph, nx.DiGraph)
    assert nx.ancestors(graph, "y") == {"tau", "a", "g", "x"}
    assert graph.nodes["spread"]["activity"] == "generated quantity"
    assert graph.edges["g", "a"]["size_only"] and not graph.edges["g", "y"]["size_only"]
    assert not sl.graph(sl.do(BOUND, a=0.0)).in_edges("a")
    assert list(sl.graph(sl.parse("y[1:] ~ normal(r * y[:-1], 1)")).edges) == [("r", "y")]


def overlap(one, other):
    return all(abs(one[i] - other[i]) < (one[i + 2] + other[i + 2]) / 2 for i in (0, 1))


@pytest.mark.parametrize("seed", range(5))
def test_nodes_do_not_overlap_and_a_plate_holds_only_its_own(seed):
    rng = np.random.default_rng(seed)
    lines = [
        f"v{k} ~ normal(sum(v{rng.integers(k)}), 1, n={rng.choice(['2', '3', '()'])})"
        for k in range(1, 25)
    ]
    graph = sl.graph(sl.parse("\n".join(lines))(v0=0))
    boxes, plates, _ = place(graph, list(graph.edges))
    assert not any(overlap(*pair) for pair in itertools.combinations(boxes.values(), 2))
    for (label, plate), (name, box) in itertools.product(plates.items(), boxes.items()):
        assert overlap(plate, box) == (graph.nodes[name]["axes"] == (label,))


def texts(markup):
    return list(ElementTree.fromstring(markup).itertext())


def test_the_picture_is_saved_as_svg(tmp_path):
    sl.graph(BOUND).save(tmp_path / "model.svg")
    assert {"tau", "g: 3", "parameter"} <= set(texts((tmp_path / "model.svg").read_text("utf-8")))
    assert "tau" not in texts(sl.graph(BOUND).subgraph(["a", "y"])._repr_svg_())
    assert "y" in texts(sl.graph(sl.parse("mu ~ normal(mean(y), 1); y ~ normal(mu, 1)")).to_svg())
    assert not "".join(texts(sl.graph(sl.parse("")).to_svg())).strip()
    with pytest.raises(ValueError, match="svg"):
        sl.graph(BOUND).save(tmp_path / "model.png")


def test_labels_stay_text():
    model = sl.parse(r"a ~ normal(0, 1, n=sum(g == '<b>&$\\x}%'))")
    assert any("<b>&$" in text for text in texts(sl.graph(model).to_svg()))
    assert any("<b>&$" in text for text in texts(sl.explain(model)._repr_html_()))
    assert r"{\lt}\text{b}{\gt}\&\$\backslash \backslash \text{x}\}\%" in model._repr_latex_()


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a - (b - c)", "a-(b-c)"),
        ("a - -b", "a-(-b)"),
        ("a * (b + c) - a * b", "a(b+c)-ab"),
        ("-(a + b) * c", "-(a+b)c"),
        ("a * -b", "a(-b)"),
        ("2 * 3", "2(3)"),
        ("(-a)**2 + (a * b)**c", "(-a)^2+(ab)^c"),
        ("(a**b)**c", "(a^b)^c"),
        ("a - a + 0 * b", "a-a+0b"),
        ("a * (X @ b)", r"a(X\cdotb)"),
        ("(a + b)[i] / sigma_y", r"\frac(a+b)[i]\sigma_y"),
    ],
)
def test_equations_keep_the_arithmetic_as_written(source, expected):
    latex = sl.parse(f"y = {source}")._repr_latex_().splitlines()[1]
    for markup in (r"\left", r"\right", r"\,", "{", "}", " "):
        latex = latex.replace(markup, "")
    assert latex == f"y&={expected}"


def test_equations_of_a_large_model_stay_short():
    lines = ["_a = x", *["_a = _a * _a + 1"] * 100, *(f"v{k} = _a" for k in range(3))]
    assert len(sl.parse("\n".join(lines))._repr_latex_()) < 20_000
