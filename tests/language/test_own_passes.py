"""Passes that a user writes."""

import numpy as np
import pytest
from scipy import stats

import slicpy as sl

MODEL = sl.parse("""
    model centred { tau ~ exponential(2); x ~ normal(0, tau); near ~ factor(-x**2); returns x }
    a ~ centred()
    b ~ normal(1, 2, lower=0)
    mean = a + exp(b)
    y ~ normal(mean, 1)
""")(y=[1.0, 2.0])


def test_forward_and_reverse_see_their_neighbours_results():
    depth = sl.forward(MODEL, lambda _, sources: 1 + max(sources.values(), default=-1))
    assert depth == {"a_tau": 0, "a": 1, "a_near": 2, "b": 0, "mean": 2, "y": 3}
    reach = sl.reverse(MODEL, lambda _, readers: set(readers).union(*readers.values()))
    assert reach["a_tau"] == {"a", "a_near", "mean", "y"}


def test_a_rewrite_keeps_names_pins_data_and_modifiers():
    def widened(statement):
        if statement.is_random and statement.distribution.family.name == "normal":
            law = statement.distribution
            return law.with_parameters(sigma=3 * law.parameters["sigma"])
        return None

    before = str(MODEL)
    model = sl.rewrite(MODEL(a_tau=0.5), widened)
    expected = stats.expon.logpdf(0.5, 0, 0.5) + stats.norm.logpdf(0.2, 0, 1.5) - 0.04
    expected += stats.truncnorm.logpdf(0.3, -1 / 6, np.inf, 1, 6)
    expected += stats.norm.logpdf([1, 2], 0.2 + np.exp(0.3), 3).sum()
    assert sl.logp(model, a=0.2, b=0.3) == pytest.approx(expected)
    assert str(MODEL) == before


def test_expressions_are_rewritten_node_by_node():
    model = sl.rewrite_expressions(
        MODEL, lambda node: sl.softplus(node.inputs[0]) if node.op.name == "exp" else None
    )
    assert "mean = a + softplus(b)" in str(model)


def test_a_wrong_rewrite_is_refused():
    other = sl.parse("z = 1")
    with pytest.raises(sl.ModelError, match="swap it"):
        sl.rewrite(MODEL, lambda s: sl.normal(0, 1) if s.name == "mean" else None)
    with pytest.raises(sl.ModelError, match="another model"):
        sl.rewrite(MODEL, lambda s: other.z if s.name == "mean" else None)
    with pytest.raises(sl.ModelError, match="Did you mean 'sigma'"):
        sl.statements(MODEL)["b"].distribution.with_parameters(sigm=1)


def test_a_statement_gives_the_keywords_of_its_distribution():
    statements = sl.statements(sl.parse("a ~ normal(x, 1, n=3, lower=0)\nb = 2 * a"))
    assert statements["a"].modifiers == {"n": 3, "lower": 0}
    assert statements["b"].modifiers == statements["x"].modifiers == {}
