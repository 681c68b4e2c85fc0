import numpy as np
import pandas as pd
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal
from prediction.fits import fixed_fit, moments

import slicpy as sl

X = np.array([0.0, 4.0, 2.0, 9.0, 5.0])


def regression(transform):
    with sl.Model() as m:
        m.z = transform(m.x)
        m.b = ~sl.std_normal()
        m.y = ~sl.normal(m.b * m.z, 1)
    return m


def test_summaries_are_those_of_the_fitted_rows():
    model = regression(lambda x: (x - x.mean()) / x.std(ddof=1))(x=[0, 2, 4], y=[0, 0, 0])
    fit = fixed_fit(model)
    assert_array_equal(sl.predict(fit, {"x": [4, 6]})["z"][0, 0], [1, 2])
    assert_array_equal(sl.predict(fit, {"x": [4]})["z"][0, 0], [1])
    assert sl.predict(fit, {"x": [4]})["y"].shape == (1, 4000, 1)
    assert sl.predict(fit, {"x": []})["y"].shape == (1, 4000, 0)


ROW_WISE = {
    "sum over count": lambda x: x - x.sum() / x.shape[0],
    "size": lambda x: x / x.size,
    "first": lambda x: x - x[0],
    "knots": lambda x: np.maximum(x[:, None] - np.quantile(x, [0.3, 0.6]), 0).sum(axis=1),
    "rank": lambda x: np.searchsorted(np.sort(x), x),
    "bins": lambda x: np.digitize(x, np.linspace(x.min(), x.max(), 3)),
    "masked mean": lambda x: x - x[x > 1].mean(),
    "design": lambda x: np.column_stack([sl.ones(x.shape[0]), x]) @ np.array([1.0, 2.0]),
    "as many knots as rows": lambda x: np.exp(-abs(x[:, None] - X)).sum(axis=1),
    "interpolation": lambda x: np.interp(x, [0, 10], [x.min(), x.mean()]),
    "opaque": lambda x: sl.opaque(lambda v, centre: np.sin(v - centre))(x, x.mean()),
    "opaque summary": lambda x: x / sl.opaque(scipy.stats.iqr)(x),
    "scan across": lambda x: sl.scan(lambda c, t: (c * t + x, None), x, np.arange(3.0))[0],
    "reshaped": lambda x: x.reshape(-1, 1).ravel(),
}


@pytest.mark.parametrize("case", ROW_WISE)
@pytest.mark.parametrize("rows", [[3], [4, 1], [4, 3, 2, 1, 0]])
def test_a_fitted_row_is_predicted_as_it_was_fitted(case, rows):
    fit = fixed_fit(regression(ROW_WISE[case])(x=X, y=X), 2)
    assert_allclose(sl.predict(fit, {"x": X[rows]})["z"], fit["z"][..., rows])


@pytest.mark.parametrize("case", ROW_WISE)
def test_setting_a_column_leaves_its_summaries(case):
    fit = fixed_fit(regression(ROW_WISE[case])(x=X, y=X), 2)
    assert_allclose(sl.predict(fit, x=X[3])["z"], fit["z"][..., [3] * 5])


MIXING = {
    "cumsum": np.cumsum,
    "cumprod": lambda x: np.cumprod(x + 1),
    "sort": np.sort,
    "roll": lambda x: np.roll(x, 1),
    "diff": lambda x: np.diff(x, prepend=0),
    r"x\[::-1\]": lambda x: x[::-1],
    "concatenate": lambda x: np.concatenate([[0], x[:-1]]),
    "softmax": sl.softmax,
    "arange": lambda x: sl.arange(x.shape[0]),
    "subtract": lambda x: abs(x[:, None] - x).sum(axis=1),
    "opaque": sl.opaque(scipy.stats.zscore),
    "scan": lambda x: sl.scan(lambda c, v: (c + v, c), 0.0, x)[1],
    "argsort": lambda x: x[np.argsort(x)],
}


@pytest.mark.parametrize("case", MIXING)
@pytest.mark.parametrize("count", [1, 5])
def test_a_step_that_mixes_rows_is_named(case, count):
    fit = fixed_fit(regression(MIXING[case])(x=X, y=X), 2)
    with pytest.raises(sl.ModelError, match=f"'z'.*{case}.*mixes rows"):
        sl.predict(fit, {"x": X[:count] + 1})


def test_a_sum_over_rows_of_parameters_is_refused_only_if_an_outcome_reads_it():
    with sl.Model() as m:
        m.b = ~sl.std_normal()
        m.total = (m.b * m.x).sum()
        m.count = m.x.shape[0]
        m.y = ~sl.normal(m.b * m.x, 1)
    prediction = sl.predict(fixed_fit(m(x=X, y=X), b=2), {"x": [1, 2]})
    assert (prediction["total"] == 6).all() and (prediction["count"] == 2).all()
    with pytest.raises(sl.ModelError, match="'total'.*mixes rows"):
        sl.predict(fixed_fit(m(x=X, y=X)(y=~sl.normal(m.x / m.total, 1))), {"x": [1, 2]})


def test_fitted_parameters_are_kept_whatever_their_prior_reads():
    with sl.Model() as m:
        m.mu = ~sl.normal(m.y.mean(), m.y.std())
        m.beta = ~sl.std_normal(n=m.X.shape[1])
        m.mean = m.mu + m.X @ m.beta
        m.y = ~sl.normal(m.mean, m.y.std())
    fit = fixed_fit(m(X=np.eye(2), y=[1, 5]), mu=10, beta=[1, 2])
    for new in ({"X": [[1, 1], [0, 3]]}, {"X": [[1, 1], [0, 3]], "y": [np.nan, 1e6]}):
        prediction = sl.predict(fit, new, seed=1)
        assert_array_equal(prediction["beta"], fit["beta"])
        assert_allclose(moments(prediction["y"]), [[13, 16], [2, 2]], atol=0.12)
    with pytest.raises(sl.ModelError, match=r"shape \(1, 3\)"):
        sl.predict(fit, {"X": [[1, 1, 1]]})


@pytest.mark.parametrize("size", [lambda m: m.x.shape[0], lambda m: m.N, lambda m: 5])
@pytest.mark.parametrize("count", [1, 5, 7])
def test_a_parameter_a_row_is_drawn_again(size, count):
    with sl.Model() as m:
        m.e = ~sl.normal(0, 2, n=size(m))
        m.y = ~sl.normal(m.x + m.e, 1e-9)
    fit = fixed_fit(m({"x": X, "y": X, "N": 5}), e=100)
    y = sl.predict(fit, {"x": np.ones(count)}, seed=1)["y"]
    assert_allclose(np.cov(y[0].T), 4 * np.eye(count), atol=0.35)
    assert abs(y.mean() - 1) < 0.12


def test_inputs_without_rows_stay_unless_a_keyword_sets_them():
    with sl.Model() as m:
        m.z = (m.x[:, None] * m.knots).sum(axis=1) + m.shift
        m.y = ~sl.normal(m.z, 1)
    fit = fixed_fit(m({"x": [1, 2], "knots": [1, 2], "shift": 10, "y": [0, 0]}))
    assert sl.predict(fit, {"x": [3], "shift": [0]})["z"][0, 0] == [19]
    assert sl.predict(fit, {"x": [3]}, shift=0)["z"][0, 0] == [9]
    assert_array_equal(sl.predict(fit, x=5)["z"][0, 0], [25, 25])
    with pytest.raises(sl.ModelError, match="Did you mean 'shift'"):
        sl.predict(fit, {"x": [3]}, shfit=0)


def test_a_per_row_array_in_the_block_is_named_by_its_line():
    exposure = np.array([1, 10])
    with sl.Model() as m:
        m.b = ~sl.std_normal()
        m.y = ~sl.poisson(exposure * np.exp(m.b * m.x))
    with pytest.raises(sl.ModelError, match=r"(?s)each fitted row.*poisson\(exposure \*"):
        sl.predict(fixed_fit(m(x=[0, 1], y=[1, 9])), {"x": [2, 3]})


def test_rows_that_were_set_by_intervention_must_be_set_again():
    fit = fixed_fit(sl.do(regression(np.exp)(y=X), x=X))
    with pytest.raises(sl.ModelError, match=r"sl.predict\(fit, table, x=...\)"):
        sl.predict(fit, {"x": [0]})
    assert (sl.predict(fit, {"row": [0]}, x=[0])["z"] == 1).all()


def test_a_missing_or_faulty_column_is_named():
    with sl.Model() as m:
        m.y = ~sl.normal(m.height, m.spread)
    fit = fixed_fit(m(height=[1, 2], spread=[1, 1], y=[0, 0]))
    for new, message in [
        ({"hieght": [1, 2], "spread": [1, 1]}, "'height'.*Is it 'hieght'"),
        ({"height": [1, np.nan], "spread": [1, 1]}, "NaN in row 1"),
        ({"height": [1, 2], "spread": [1, -1]}, "-1 in row 1"),
        ({"height": [1, 2], "spread": [1]}, "shape"),
    ]:
        with pytest.raises(sl.ModelError, match=message):
            sl.predict(fit, new)


def test_a_model_without_predictors_takes_the_tables_length():
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.y = ~sl.normal(m.mu, 1, weights=m.w)
    prediction = sl.predict(fixed_fit(m(y=X, w=X)), pd.DataFrame({"id": [1, 2, 3]}))
    assert prediction["y"].shape == (1, 4000, 3)
    assert list(prediction.summary().index) == ["mu", "y[0]", "y[1]", "y[2]"]


def test_a_mediator_is_read_if_given_and_else_drawn():
    with sl.Model() as m:
        m.b = ~sl.std_normal()
        m.w = ~sl.normal(m.b * m.x, 3)
        m.y = ~sl.normal(m.w - m.w.mean(), 4)
    fit = fixed_fit(m({"x": X, "w": X, "y": X}), b=2)
    gap = np.ma.masked_invalid([1, np.nan])
    for prediction, expected in [
        (sl.predict(fit, {"x": [10]}, 1), [[16], [5]]),
        (sl.predict(fit, {"x": [10], "w": [1]}, 1), [[-3], [4]]),
        (sl.predict(fit, {"x": [10]}, 1, w=0), [[-4], [4]]),
        (sl.predict(fit, {"x": [10, 10], "w": gap}, 1), [[-3, 16], [4, 5]]),
    ]:
        assert_allclose(moments(prediction["y"]), expected, atol=0.3)


@pytest.mark.parametrize("labels", [["no", "yes"], [0, 1]])
def test_a_drawn_category_picks_its_effect(labels):
    with sl.Model() as m:
        m.took = ~sl.bernoulli(m.p)
        m.b = ~sl.std_normal(n=sl.levels(m.took))
        m.y = ~sl.normal(m.b[m.took], 1e-9)
    fit = fixed_fit(m({"p": [0.5, 0.5], "took": labels, "y": [0, 0]}), b=[3, 8])
    prediction = sl.predict(fit, {"p": [0.25]}, seed=1)
    assert_allclose(prediction["y"], 3 + 5 * prediction["took"], atol=1e-6)
    assert abs(prediction["took"].mean() - 0.25) < 0.03


def test_a_latent_value_a_row_is_read_if_the_table_has_it():
    with sl.Model() as m:
        m.w = ~sl.normal(m.x, 3)
        m.y = ~sl.normal(m.w, 1e-9)
    assert_allclose(sl.predict(fixed_fit(m(x=X, y=X)), {"x": [0], "w": [7]})["y"], 7)


def test_a_likelihood_written_as_a_factor_predicts_only_named_values():
    with sl.Model() as m:
        m.b = ~sl.std_normal()
        m.terms = ~sl.factor(-((m.y - m.b * m.x) ** 2))
    with pytest.raises(sl.ModelError, match="no outcome"):
        sl.predict(fixed_fit(m(x=X, y=X)), {"x": [3]})
    with sl.revise(m(x=X, y=X)) as named:
        named.mean = named.b * named.x
    assert (sl.predict(fixed_fit(named, b=2), {"x": [3]})["mean"] == [6]).all()


def test_summaries_survive_saving(tmp_path):
    model = regression(lambda x: (x - x.mean()) / x.std(ddof=1))(x=[0, 2, 4], y=[0, 0, 0])
    sl.save(fixed_fit(model, 10), tmp_path / "fit")
    assert_array_equal(sl.predict(sl.load(tmp_path / "fit"), {"x": [4, 6]})["z"][0, 0], [1, 2])


def autoregressions():
    with sl.Model() as sliced:
        sliced.y[1:] = ~sl.normal(0.5 * sliced.y[:-1], 1)
    with sl.Model() as padded:
        padded.y = ~sl.normal(0.5 * np.concatenate([[0], padded.y[:-1]]), 1)
    with sl.Model() as looped:
        for t in (1, 2):
            looped.y[t] = ~sl.normal(0.5 * looped.y[t - 1], 1)
    with sl.Model() as scanned:
        scanned.y = ~sl.normal(sl.scan(lambda c, y: (0.5 * y, c), 0.0, scanned.y)[1], 1)
    with sl.Model() as computed:
        computed.y_logged = np.log(computed.y)
        computed.y_logged = ~sl.normal(np.roll(computed.y, 1), 1)
    with sl.Model() as circular:
        circular.z = ~sl.normal(circular.y, 1)
        circular.y = ~sl.normal(circular.z, 1)
    return [sliced, padded, looped, scanned, computed, circular]


@pytest.mark.parametrize("model", autoregressions())
def test_a_forecast_never_reads_what_it_predicts(model):
    model = model(y=[1.0, 2.0, 3.0])
    with pytest.raises(sl.ModelError, match="reads 'y"):
        sl.predict(fixed_fit(model), {"y": [4, 100, 100]})
    with pytest.raises(sl.ModelError, match="reads 'y"):
        sl.simulate(model)


def test_masked_outcomes_are_inferred_and_predicted():
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.y = ~sl.normal(m.mu, 1)
    with pytest.raises(sl.ModelError, match="NaN in row 1"):
        m(y=[1, np.nan, 2])
    fit = sl.sample(m(y=np.ma.masked_invalid([1, np.nan, 2])), seed=1, progress=False)
    assert_allclose(moments(fit["mu"]), [1, 0.5774], atol=0.04)
    assert_allclose(moments(fit["y"]), [[1, 1, 2], [0, 1.1547, 0]], atol=0.07)
    assert_allclose(moments(sl.predict(fit, seed=1)["y"]), [[1] * 3, [1.1547] * 3], atol=0.07)


def test_a_missing_count_is_a_whole_number():
    with sl.Model() as m:
        m.rate = ~sl.gamma(1, 1)
        m.y = ~sl.poisson(m.rate)
    model = m(y=np.ma.array([2, 0], mask=[False, True]))
    fit = sl.sample(model, seed=1, progress=False)
    assert abs(fit["rate"].mean() - 1.5) < 0.07
    for gap in (fit["y"][..., 1], sl.predict(fit, {"row": [0]}, seed=1)["y"]):
        assert gap.dtype == int and abs((gap == 0).mean() - 0.2963) < 0.025
    with sl.revise(model) as more:
        more.z = ~sl.normal(more.y, 1)
    with pytest.raises(sl.ModelError, match="'y'.*discrete"):
        sl.sample(more(z=[1.0, 2.0]))


def test_an_overflowing_draw_names_its_row():
    with sl.Model() as m:
        m.b = ~sl.std_normal()
        m.y = ~sl.poisson_log(m.b * m.x)
    fit = fixed_fit(m(x=[0, 1], y=[1, 2]))
    assert_allclose(sl.predict(fit, {"x": [22]})["y"].mean(), 3.585e9, rtol=1e-3)
    with pytest.raises(sl.ModelError, match="'y'.*row 1"):
        sl.predict(fit, {"x": [22, 50]})
    assert (fit["b"] == 1).all()


def test_a_seed_fixes_the_draws():
    fit, new = fixed_fit(regression(np.exp)(x=X, y=X)), {"x": [1]}
    first = sl.predict(fit, new, seed=1)
    assert_array_equal(first["y"], first["y"])
    assert_array_equal(first["y"], sl.predict(first, new, seed=1)["y"])
    assert (first["y"] != sl.predict(fit, new, seed=2)["y"]).all()


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + f + (1 + x | g)",
        "y ~ scale(x) * f + (1 | g/f)",
        "y ~ poly(x, 2) + (0 + f | g)",
        "y ~ bs(x, df=5) + (1 + x || g)",
        "y ~ ns(x, 3) + f:x",
    ],
)
def test_formulas_predict_their_own_rows_alike(formula):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=40), "y": rng.normal(size=40)})
    table["f"], table["g"] = rng.choice(list("abc"), 40), rng.integers(4, size=40)
    prior = sl.simulate(sl.formula(formula, table), 20, seed=1)
    for rows in ([7], [30, 2, 11]):
        alone = sl.predict(prior, table.iloc[rows].drop(columns="y"), sigma=1e-9)["y"]
        assert_allclose(alone, sl.predict(prior, sigma=1e-9)["y"][..., rows], atol=1e-6)
    assert sl.predict(prior, table.assign(g=9))["y"].shape == (1, 20, 40)


@pytest.mark.parametrize("family", ["normal", "poisson_log"])
def test_many_rows_are_drawn_by_a_kernel_to_the_same_effect(family):
    with sl.Model() as m:
        m.a = ~sl.normal(0, 0.1, n=sl.levels(m.g))
        m.b = ~sl.std_normal()
        m.mean = m.a[m.g] + m.b * m.x
        m.y = ~(sl.normal(m.mean, m.b * m.x) if family == "normal" else sl.poisson_log(m.mean))
        m.copy = m.y + 0
    fit = fixed_fit(m(g=[0, 1], x=[1, 1], y=[0, 0]), 500, a=[1, 2])
    new = {"g": np.arange(20_001) % 3, "x": np.linspace(0.5, 2, 20_001)}
    prediction = sl.predict(fit, new, seed=1)
    y, mean = prediction["y"][0], prediction["mean"][0]
    z = (y - mean) / new["x"] if family == "normal" else (y - np.exp(mean)) / np.exp(mean / 2)
    assert_allclose([z.mean(), z.std(), (z[1:] * z[:-1]).mean()], [0, 1, 0], atol=0.002)
    assert_array_equal(prediction["copy"][0], y)
    if family == "normal":
        assert scipy.stats.kstest(z[:10].ravel(), "norm").pvalue > 0.001
        squares = z[:, :10_240].reshape(-1, 2, 256) ** 2  # Values 256 apart share a radius.
        assert abs(np.corrcoef(squares[:, 0].ravel(), squares[:, 1].ravel())[0, 1]) < 0.002
    new["x"][7] = -1 if family == "normal" else 50
    with pytest.raises(sl.ModelError, match=r"'y'.*row 7"):
        sl.predict(fit, new)
