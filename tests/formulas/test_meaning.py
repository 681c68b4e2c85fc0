"""A formula's model is the one that R and lme4 mean."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from formulaic import model_matrix
from scipy import interpolate, special, stats

import slicpy as sl
from slicpy.arrays.affine import affine
from slicpy.language.model import program_of
from slicpy.passes.resolve import resolve


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    rows = 120
    return pd.DataFrame(
        {
            "y": rng.normal(size=rows),
            "x": rng.uniform(1, 5, rows),
            "z": rng.normal(size=rows),
            "f": rng.choice(list("pqr"), rows),
            "h": rng.choice(["lo", "hi"], rows),
            "flag": rng.random(rows) < 0.5,
            "g": rng.choice([2, 10, 11, 30], rows),
            "n": rng.integers(5, 9, rows),
            "k": rng.integers(0, 5, rows),
            "hit": rng.integers(0, 2, rows),
        }
    )


def shapes(model):
    return {site.name: site.shape for site in resolve(program_of(model)).parameters}


def matrix(model, prefixes=("Intercept", "b_")):
    """The predictor's slopes in the coefficients, with a constant column for an intercept."""
    resolved = resolve(program_of(model))
    leaves = {
        name: value
        for name, value in resolved.named.items()
        if name.startswith(("Intercept", "b_", "r_")) and not name.endswith("_at_means")
    }
    linear = affine(resolved.named["linear_predictor"], list(leaves.values()))
    return np.hstack([linear.columns(leaves[n]) for n in leaves if n.startswith(prefixes)])


def same_columns(mine, theirs):
    theirs = np.asarray(theirs, float)
    assert mine.shape == theirs.shape
    distances = np.abs(mine[:, :, None] - theirs[:, None, :]).max(axis=0)
    assert distances.min(axis=0).max() < 1e-9
    assert distances.min(axis=1).max() < 1e-9


@pytest.mark.parametrize(
    "terms",
    [
        "x + z",
        "f * h",
        "f * x",
        "f / x",
        "f / h",
        "0 + f + h",
        "0 + x + f",
        "0 + f:h",
        "f * h * x",
        "x:z + np.log(x) + I(x**2)",
        "C(g) + scale(x)",
        "C(f, Treatment('q'))",
        "poly(x, 4)",
        "poly(x, 2):poly(z, 2)",
        "f * poly(x, 2)",
        "poly(x, 3, raw=True)",
        "bs(x, df=6)",
        "bs(x, knots=[2, 3], degree=2)",
    ],
)
def test_columns_agree_with_formulaic(terms, table):
    same_columns(matrix(sl.formula(f"y ~ {terms}", table)), model_matrix(terms, table))


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("I(-x^2 + 1e-1)", lambda t: 0.1 - t.x**2),
        ("I(n^-1)", lambda t: 1 / t.n),
        ("log(x, 2)", lambda t: np.log2(t.x)),
        ("I(x > 2 & !flag)", lambda t: (t.x > 2) & ~t.flag),
        ("I(f %in% c('p', 'r'))", lambda t: t.f != "q"),
        ("I(g %in% c(2, 30))", lambda t: t.g.isin([2, 30])),
        ("ifelse(h == 'lo', x, 0)", lambda t: t.x * (t.h == "lo")),
        ("pmax(z, 0)", lambda t: t.z.clip(0)),
        ("scale(x, scale = FALSE)", lambda t: t.x - t.x.mean()),
        ("scale(x, center = FALSE)", lambda t: t.x / np.sqrt((t.x**2).sum() / (len(t) - 1))),
        ("I((x - median(x)) / sd(x))", lambda t: (t.x - t.x.median()) / t.x.std()),
        ("I(n %% 2 + n %/% 2)", lambda t: t.n % 2 + t.n // 2),
        ("I(flag + flag)", lambda t: 2 * t.flag),
        ("flag", lambda t: t.flag),
    ],
)
def test_r_expressions(term, column, table):
    np.testing.assert_allclose(matrix(sl.formula(f"y ~ {term}", table), "b_")[:, 0], column(table))


@pytest.mark.parametrize("boundary", [(1, 5), (1.5, 4.5)])
def test_ns_spans_the_natural_splines(boundary, table):
    text = f"y ~ ns(x, knots = c(2, 3.5), Boundary.knots = c{boundary})"
    basis = matrix(sl.formula(text, table))
    knots = [boundary[0], 2, 3.5, boundary[1]]
    spline = interpolate.CubicSpline(knots, np.eye(4), bc_type="natural")
    inside = table.x.clip(*boundary).to_numpy()
    wanted = spline(inside) + (table.x.to_numpy() - inside)[:, None] * spline(inside, 1)
    assert basis.shape == wanted.shape
    np.testing.assert_allclose(basis @ np.linalg.lstsq(basis, wanted)[0], wanted, atol=1e-9)


@pytest.mark.parametrize(
    ("bar", "count"), [("(1 + x | g)", 3), ("(1 + x || g)", 2), ("(0 + f | g)", 6), ("(f || g)", 7)]
)
def test_covariance_parameters_are_counted_as_in_lme4(bar, count, table):
    model = sl.formula(f"y ~ 1 + {bar}", table)
    effects = sum(np.prod(shape) for name, shape in shapes(model).items() if name.startswith("r_"))
    assert sl.log_density(model).dim - effects - len(["Intercept", "sigma"]) == count


def test_nested_labels_may_repeat(table):
    nested = matrix(sl.formula("y ~ (1 | f/h)", table), "r_")
    same_columns(nested, np.hstack([pd.get_dummies(table.f), pd.get_dummies(table.f + table.h)]))


@pytest.mark.parametrize("terms", ["x", "f", "0 + f", "0 + f:x", "h * x", "poly(x, 2)", "0 + x"])
def test_group_effects_multiply_their_terms(terms, table):
    columns, groups = np.asarray(model_matrix(terms, table)), pd.get_dummies(table.g).to_numpy()
    wanted = (groups[:, :, None] * columns[:, None, :]).reshape(len(table), -1)
    same_columns(matrix(sl.formula(f"y ~ ({terms} | g)", table), "r_"), wanted)


def nbinom(y, mean, shape):
    return stats.nbinom.logpmf(y, shape, shape / (shape + mean))


@pytest.mark.parametrize(
    ("left", "family", "link", "pins", "density"),
    [
        ("y", "gaussian", None, {"sigma": 2}, lambda t, e: stats.norm.logpdf(t.y, e, 2)),
        ("y", "student_t", None, {"sigma": 2, "nu": 5}, lambda t, e: stats.t.logpdf(t.y, 5, e, 2)),
        (
            "y | weights(n)",
            "normal",
            None,
            {"sigma": 1},
            lambda t, e: t.n * stats.norm.logpdf(t.y, e),
        ),
        ("log(x)", "gaussian", None, {"sigma": 1}, lambda t, e: stats.norm.logpdf(np.log(t.x), e)),
        ("k", "poisson", None, {}, lambda t, e: stats.poisson.logpmf(t.k, np.exp(e))),
        ("k", "negative_binomial", None, {"shape": 3}, lambda t, e: nbinom(t.k, np.exp(e), 3)),
        (
            "x",
            "gamma",
            None,
            {"shape": 3},
            lambda t, e: stats.gamma.logpdf(t.x, 3, 0, np.exp(e) / 3),
        ),
        ("hit", "binomial", None, {}, lambda t, e: special.log_expit(np.where(t.hit, e, -e))),
        ("h", "bernoulli", None, {}, lambda t, e: special.log_expit(np.where(t.h == "lo", e, -e))),
        ("flag", "bernoulli", "probit", {}, lambda t, e: special.log_ndtr(np.where(t.flag, e, -e))),
        (
            "cbind(k, n - k)",
            "binomial",
            None,
            {},
            lambda t, e: stats.binom.logpmf(t.k, t.n, special.expit(e)),
        ),
        (
            "cbind(k, n)",
            "binomial",
            None,
            {},
            lambda t, e: stats.binom.logpmf(t.k, t.n + t.k, special.expit(e)),
        ),
        (
            "k | trials(9)",
            "binomial",
            "cloglog",
            {},
            lambda t, e: stats.binom.logpmf(t.k, 9, 1 - np.exp(-np.exp(e))),
        ),
    ],
)
def test_families(left, family, link, pins, density, table):
    model = sl.formula(f"{left} ~ z + offset(log(n) - 2)", table, family, link=link)
    fit = sl.sample(sl.do(model, Intercept=0.3, b_z=-0.4, **pins), draws=1, chains=1)
    (name,) = [name for name in sl.activity(model) if name.endswith("_likelihood")]
    predictor = 0.3 - 0.4 * table.z + np.log(table.n) - 2
    np.testing.assert_allclose(fit[name][0, 0], density(table, predictor))


def test_names_need_not_be_identifiers_and_never_clash(table):
    renamed = table.rename(columns={"y": "Petal.Width", "x": "dose (mg)", "z": "sigma", "g": "2nd"})
    model = sl.formula("Petal.Width ~ `dose (mg)` + sigma + (1 | `2nd`)", renamed)
    plain = sl.formula("y ~ x + z + (1 | g)", table)
    theta = np.linspace(-1, 1, sl.log_density(plain).dim)
    assert sl.log_density(model)(theta)[0] == pytest.approx(sl.log_density(plain)(theta)[0])
    assert {"b_dose__mg_", "b_sigma", "sigma_2", "sd_X2nd"} <= set(shapes(model))


def test_any_table_serves(table):
    text = "y ~ f * x + (1 | g)"
    wanted = matrix(sl.formula(text, table))
    for other in (pl.from_pandas(table), table.to_dict("list"), table.set_axis(table.index[::-1])):
        np.testing.assert_allclose(matrix(sl.formula(text, other)), wanted)


def test_a_categorical_keeps_its_order_and_loses_empty_levels(table):
    ordered = table.assign(f=pd.Categorical(table.f, ["none", "r", "q", "p"]))
    same_columns(matrix(sl.formula("y ~ f", ordered), "b_"), pd.get_dummies(table.f)[["q", "p"]])


def test_a_binary_outcome_needs_two_labels_in_use(table):
    ordered = table.assign(h=pd.Categorical(table.h, ["none", "lo", "hi"]))
    models = [sl.formula(f"{y} ~ 1", ordered, "bernoulli") for y in ("factor(h)", "h == 'hi'")]
    assert sl.logp(models[0], Intercept=1) == pytest.approx(sl.logp(models[1], Intercept=1))
    with pytest.raises(sl.ModelError, match="as in f == 'r' ~"):
        sl.formula("f ~ 1", table, "bernoulli")


def test_the_text_form_binds_the_raw_columns_again(table):
    text = "log(x) ~ relevel(f, 'q') * ns(z, 3) + poly(n, 2) + (z + h | g) + (1 | g:f)"
    model = sl.formula(text, table)
    again = sl.parse(str(model))(table)
    values = {n: np.eye(3) if n == "L_g" else 0.5 for n in shapes(model)}
    assert sl.logp(again, **values) == pytest.approx(sl.logp(model, **values))


def test_priors_follow_the_units(table):
    text = "y ~ x + f + (1 + x | g)"
    values = {"b_x": 0.2, "b_f": 0.1, "Intercept_at_means": 0.3, "sigma": 1.1}
    values |= {"sd_g": np.array([0.5, 0.2]), "r_g": np.full((4, 2), 0.1)}
    slopes = np.array([1, 1 / 50])
    units = {"b_x": 1000 / 50, "sd_g": 1000 * slopes, "r_g": 1000 * slopes}
    scaled = {name: value * units.get(name, 1000) for name, value in values.items()}
    jacobian = np.log(1000) * (len(table) + 15) - np.log(50) * 6
    other = sl.formula(text, table.assign(y=1000 * table.y, x=50 * table.x))
    assert sl.logp(other, L_g=np.eye(2), **scaled) + jacobian == pytest.approx(
        sl.logp(sl.formula(text, table), L_g=np.eye(2), **values)
    )
