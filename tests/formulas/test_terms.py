"""Formulas expand as in R, and bad ones are refused with a repair."""

import numpy as np
import pandas as pd
import pytest
from formulaic import Formula
from hypothesis import given, settings
from hypothesis import strategies as st

import slicpy as sl
from slicpy.formulas.syntax import sides
from slicpy.formulas.terms import expand, label


def expanded(text):
    return expand(sides(f"y ~ {text}")[1], ["a", "b"])


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("a * b * c", "1 a b c a:b a:c b:c a:b:c"),
        ("(a + b + c)^2 - a:b", "1 a b c a:c b:c"),
        ("a / b / c", "1 a a:b a:b:c"),
        ("(a + b) / c", "1 a b a:b:c"),
        ("a + b %in% a", "1 a a:b"),
        ("b:a + a + a:b", "1 a b:a"),
        ("-1 + a", "a"),
        ("0 + a + 1", "1 a"),
        ("a - (1 + b)", "a"),
        (". - b + log( c )", "1 a log(c)"),
        (".^2", "1 a b a:b"),
    ],
)
def test_terms_are_those_of_r(text, terms):
    found = expanded(text)
    assert ["1"] * found.intercept + list(map(label, found.terms)) == terms.split()


sums = st.recursive(
    st.sampled_from("abcde"),
    lambda parts: st.builds("({} {} {})".format, parts, st.sampled_from("+*:/"), parts),
    max_leaves=7,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(sums, sums)
def test_terms_agree_with_formulaic(kept, removed):
    text = f"{kept} - {removed}"
    theirs = {frozenset(map(str, term.factors)) for term in Formula(text)} - {frozenset("1")}
    assert {frozenset(map(str, term)) for term in expanded(text).terms} == theirs


@pytest.mark.parametrize(
    ("text", "meaning"),
    [  # The table of forms in "Fitting linear mixed-effects models using lme4", and a few more.
        ("(1 | g)", ["1 | g"]),
        ("1 | g", ["1 | g"]),
        ("(1 | a/b)", ["1 | a", "1 | a:b"]),
        ("(1 | a) + (1 | b) + (1 | a)", ["1 | a", "1 | b"]),
        ("x + (x | g)", ["1 x | g"]),
        ("x + (x || g)", ["1 | g", "x | g"]),
        ("(f + 0 | g)", ["f | g"]),
        ("(x - 1 | g)", ["x | g"]),
        ("(0 + x + z || a/b)", ["x | a", "z | a", "x | a:b", "z | a:b"]),
        ("(x * z | a:b)", ["1 x z x:z | a:b"]),
    ],
)
def test_bars_are_those_of_lme4(text, meaning):
    found = expanded(text)
    assert found.intercept
    assert meaning == [
        " ".join(["1"] * g.intercept + [*map(label, g.terms), "|", label(g.group)])
        for g in found.groups
    ]


TABLE = pd.DataFrame(
    {
        "y": [1.0, 2.5, 0.0, 4.0],
        "height": [1.0, 2.0, 4.0, 3.0],
        "gap": [1.0, np.nan, 2.0, 3.0],
        "g": list("aabb"),
        "same": list("aaaa"),
        "day": pd.date_range("2020-01-01", periods=4),
        "a b": [1, 2, 3, 4],
        "a.b": [1, 2, 3, 5],
    }
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ hieght", "no column 'hieght'. Did you mean 'height'"),
        ("height + g", "needs an outcome"),
        ("", "ends too soon"),
        ("y ~ (1 | g", "ends too soon"),
        ("y ~ a b", "line 1, column 7"),
        ("y ~ `height", "column 5"),
        ("y ~ g ~ height", "column 7"),
        ("y ~ gap", "'gap' is NaN in row 1"),
        ("log(y) ~ 1", r"log\(y\) is -inf in row 2"),
        ("y ~ offset(log(y))", "is -inf in row 2"),
        ("y ~ height^2", r"write I\(height\^2\)"),
        ("y ~ 2 * height", "inside I"),
        ("y ~ 'height'", "write `height`"),
        ("y ~ lgo(height)", "Did you mean 'log'"),
        ("y ~ __import__('os') + height", "must use a column"),
        ("y ~ eval(height)", "no function 'eval', and runs no Python"),
        ("y ~ height.__class__", "no column"),
        ("y ~ log(g)", "'g' holds labels"),
        ("y ~ log(height, 2, 3)", r"log takes \(x, base\)"),
        ("y ~ mean(height)", "a value for each row"),
        ("y ~ poly(height, 4)", "less than the number of distinct"),
        ("y ~ poly(height, 1.5)", "whole number from 1 to 20"),
        ("y ~ bs(height, df=1e9)", "whole number from 3 to 200"),
        ("y ~ ns(height, knots=9)", "inside the boundary"),
        ("y ~ same", "only one level"),
        ("y ~ day", "holds dates"),
        ("y ~ relevel(g, 'c')", "baseline 'c'"),
        ("y ~ factor(g, levels=c('b', 'a'))", "make the column a categorical"),
        ("y ~ `a b` + a.b", "would share a name"),
        ("y ~ height:(1 | g)", "cannot be part of an interaction"),
        ("y ~ (0 | g)", "has no effect"),
        ("y ~ (height | 1)", "grouping columns after it"),
        ("y ~ (1 | g | g)", "two bars"),
        ("y ~ 0", "no terms"),
        ("y ~ y + height", "is the outcome"),
        ("g ~ height", 'give family="bernoulli"'),
        ("cbind(y, height) ~ 1", 'needs family="binomial"'),
        ("y | se(height) ~ 1", "use trials"),
        ("y ~ " + "(" * 5000 + "g" + ")" * 5000, "nested at most"),
        ("y ~ " + "*".join(f"x{i}" for i in range(40)), "at most 2,000 terms"),
        ("y ~ g" + " " * 200_000, "at most 100,000 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_formulas_are_explained(text, message):
    with pytest.raises(sl.ModelError, match=message):
        sl.formula(text, TABLE)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "poison"}, "Did you mean 'poisson'"),
        ({"family": "poisson"}, "2.5 in row 1"),
        ({"family": "binomial"}, "needs its number of trials"),
        ({"link": "probit"}, "gaussian family has 'identity'"),
    ],
)
def test_bad_families_are_explained(options, message):
    with pytest.raises(sl.ModelError, match=message):
        sl.formula("y ~ height", TABLE, **options)


def test_negative_counts_are_blamed_on_the_outcome():
    with pytest.raises(sl.ModelError, match="'y'.*-9 in row 1"):
        sl.formula("y ~ 1", {"y": [1, -9]}, "poisson")


OPERATORS = "+ - * : / ^ | || > == & %in%"
CALLS = "log I poly ns bs factor offset c scale sd ifelse - !"


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.recursive(
        st.sampled_from(["height", "g", "1", "0", "2", "'a'", "TRUE", "`a b`"]),
        lambda parts: st.one_of(
            st.builds(
                "({} {} {})".format,
                parts,
                st.sampled_from(OPERATORS.split()),
                parts,
            ),
            st.builds(
                "{}({})".format,
                st.sampled_from(CALLS.split()),
                st.lists(parts, max_size=3).map(", ".join),
            ),
        ),
        max_leaves=6,
    )
)
def test_any_text_gives_a_model_or_a_model_error(text):
    try:
        model = sl.formula(f"y ~ {text}", TABLE)
    except sl.ModelError:
        return
    assert str(sl.parse(str(model))) == str(model)
