"""Ways of writing that users of Stan and PyMC bring with them."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import slicpy as sl


def fitted(model, **options):
    return sl.sample(model, **{"seed": 1, "progress": False} | options)


def reparsed(model):
    return sl.parse(str(model))


def regression():
    with sl.Model() as m:
        rows, columns = m.X.shape
        m.b = ~sl.std_normal(n=columns)
        first, second = m.b
        m.y = ~sl.normal(first * m.X[:, 0] - second, 1 / rows)
    return m


def test_shapes_and_vectors_unpack():
    values = {"X": np.arange(6.0).reshape(3, 2), "y": [0.0, 1.0, 2.0]}
    expected = stats.norm.logpdf([0.5, 0.1]).sum() + 3 * stats.norm.logpdf(0.1, 0, 1 / 3)
    for model in (regression(), reparsed(regression())):
        assert sl.logp(model(**values), b=[0.5, 0.1]) == pytest.approx(expected)
    assert "normal" in sl.to_stan(regression()(**values)).code


@pytest.mark.parametrize("shape", [(3,), (3, 2, 2), (3, 3)])
def test_unpacking_into_too_few_or_too_many_names_is_an_error(shape):
    with pytest.raises(sl.ModelError, match="unpacked"):
        regression()(X=np.ones(shape), y=np.ones(3))


def test_the_state_of_a_scan_unpacks():
    def step(state, _):
        position, speed = state
        return sl.array([position + speed, speed - m.pull * position]), position

    with sl.Model() as m:
        m.pull = ~sl.uniform(0, 1)
        m.y = ~sl.normal(sl.scan(step, np.array([1.0, 0.0]), np.arange(4))[1], 1)
    assert sl.logp(m(y=[1, 1, 0.5, -0.5]), pull=0.5) == pytest.approx(4 * stats.norm.logpdf(0))


def test_a_flat_parameter_takes_its_prior_in_slices():
    with sl.Model() as m:
        m.x = ~sl.flat(n=3)
        m.x[0] = ~sl.normal(1, 2)
        m.x[1:] = ~sl.normal(m.x[:-1], 0.5, weights=2)
    expected = stats.norm.logpdf(0, 1, 2) + 2 * stats.norm.logpdf([1, 0.5], 0, 0.5).sum()
    for model in (m, reparsed(m)):
        assert sl.logp(model, x=[0, 1, 1.5]) == pytest.approx(expected)
    with pytest.raises(sl.ModelError, match=r"sl.flat\(n="), sl.Model() as m:
        m.x = ~sl.std_normal(n=3)
        m.x[0] = ~sl.std_normal()


def autoregression(family=sl.normal):
    with sl.Model() as m:
        m.y[1:] = ~family(0.5 * m.y[:-1], 1)
    return m


def test_gaps_in_a_sliced_series_are_inferred():
    model = autoregression()(y=np.ma.masked_invalid([2.0, np.nan, 3.0, np.nan]))
    fit = fitted(model)
    assert fit.names == ["y"]
    assert fit["y"].mean((0, 1)) == pytest.approx([2, (1 + 1.5) / 1.25, 3, 1.5], abs=0.07)
    assert fit["y"].std((0, 1)) == pytest.approx([0, 1.25**-0.5, 0, 1], abs=0.06)
    pointwise = fit["y_likelihood"]
    assert not pointwise[..., [0, 2]].any()
    assert pointwise[..., 1] == pytest.approx(stats.norm.logpdf(3, 0.5 * fit["y"][..., 1]))
    assert np.isnan(fit.to_arviz()["observed_data"]["y"]).values.tolist() == [True, False, True]
    assert "y_missing" in sl.to_stan(model).code
    assert "y" in str(sl.explain(model))
    with pytest.raises(sl.ModelError, match="y"):
        sl.predict(fit)["y"]


def test_gaps_in_slices_keep_to_the_support():
    fit = fitted(autoregression(sl.lognormal)(y=np.ma.masked_invalid([2.0, np.nan])))
    assert not fit.divergences
    assert np.log(fit["y"][..., 1]).mean() == pytest.approx(1, abs=0.08)


def test_gaps_that_slices_cannot_infer_are_errors():
    with pytest.raises(sl.ModelError, match=r"y\[0\] is masked, but lies in no slice"):
        autoregression()(y=np.ma.masked_invalid([np.nan, 1.0, 2.0]))
    with pytest.raises(sl.ModelError, match="poisson is discrete"):
        autoregression(lambda rate, _: sl.poisson(rate))(y=np.ma.masked_invalid([1, np.nan, 2]))
    with pytest.raises(sl.ModelError, match="-1"):
        autoregression(sl.lognormal)(y=np.ma.masked_invalid([1, np.nan, -1]))


@pytest.mark.parametrize(
    "teams",
    [
        sl.levels,
        lambda a, b: sl.levels(np.append(a, b)),
        lambda a, b: sl.levels(np.union1d(a, b)),
        lambda a, b: sl.levels(np.stack([a, b], axis=1)),
    ],
)
@pytest.mark.parametrize("convert", [list, pd.Categorical])
def test_columns_share_levels(teams, convert):
    with sl.Model() as m:
        m.skill = ~sl.std_normal(n=teams(m.home, m.away))
        m.won = ~sl.bernoulli_logit(m.skill[m.home] - m.skill[m.away])
    model = m(home=convert(["c", "b"]), away=convert(["a", "c"]), won=[1, 0])
    expected = stats.norm.logpdf([1, 2, 4]).sum() + special.log_expit([3, 2]).sum()
    assert sl.logp(model, skill={"a": 1, "b": 2, "c": 4}) == pytest.approx(expected)
    assert "bernoulli_logit" in sl.to_stan(model).code


def test_where_chooses_among_labels_but_not_between_types():
    with sl.Model() as m:
        group = np.where(m.count > 1, m.kind, "rare")
        m.a = ~sl.std_normal(n=sl.levels(group))
    assert fitted(m(count=[1, 5, 2], kind=["x", "z", "y"])).labels("a") == (["rare", "y", "z"],)
    with pytest.raises(sl.ModelError, match="mix text"):
        m(count=[1, 5], kind=pd.Categorical([1, 2]))


def test_logits_against_a_baseline_give_it_zero():
    with sl.Model() as m:
        m.b = ~sl.flat(n=sl.contrasts(m.y, baseline="bus"))
        m.y = ~sl.categorical_logit(m.b * m.x[:, None])
    model = m(x=[1.0, 2.0, 3.0], y=["air", "bus", "car"])
    logits = np.outer([1, 2, 3], [0.3, 0, -0.2])
    assert sl.logp(model, b=[0.3, -0.2]) == pytest.approx(special.log_softmax(logits, 1).trace())


def test_listed_labels_name_the_columns_of_a_matrix_but_levels_do_not():
    def model(size):
        with sl.Model() as m:
            m.b = ~sl.flat(n=size(["z", "a"]))
            m.y = ~sl.normal(m.X @ m.b, 1)
        return m(X=[[1.0, 10.0]], y=[21.0])

    assert sl.logp(model(sl.labels), b={"z": 1, "a": 2}) == pytest.approx(stats.norm.logpdf(0))
    with pytest.raises(sl.ModelError, match="never matched by position"):
        model(sl.levels)


@pytest.mark.parametrize("seed", range(3))
def test_a_hazard_with_a_raw_covariate_starts_safely(seed):
    rng = np.random.default_rng(0)
    age = rng.uniform(10, 70, 200)
    true = rng.weibull(1.3, 200) * np.exp((5 - 0.02 * age) / 1.3)
    time, died = np.minimum(true, 40), true < 40
    with sl.Model() as m:
        m.shape, m.a, m.b = ~sl.gamma(2, 1), ~sl.normal(0, 10), ~sl.normal(0, 1)
        lifetime = sl.weibull(m.shape, np.exp(-(m.a + m.b * m.age) / m.shape))
        m.time = ~sl.censored(lifetime, upper=40)

    def deviance(values):
        shape, log_rate = values[0], values[1] + values[2] * age
        log_hazard = log_rate + np.log(shape) + (shape - 1) * np.log(time)
        return (np.exp(log_rate) * time**shape - died * log_hazard).sum()

    best = optimize.minimize(deviance, [1.3, -5, 0.02], method="Nelder-Mead").x
    fit = fitted(m(age=age, time=time), seed=seed)
    for name, value in zip(["shape", "a", "b"], best):
        assert abs(fit[name].mean(axis=1) - value).max() < 0.3 * fit[name].std()


@pytest.mark.parametrize(
    "censor",
    [
        lambda law, time, died: sl.censored(law, upper=np.where(died, np.inf, time)),
        lambda law, time, died: sl.interval_censored(law, np.where(died, time, np.inf)),
    ],
)
def test_new_lifetimes_are_not_censored_by_the_old_ones(censor):
    with sl.Model() as m:
        m.rate = ~sl.gamma(2, 1)
        m.time = ~censor(sl.exponential(m.rate * m.dose), m.time, m.died)
    model = m({"time": [1.0, 2, 3, 3], "died": [True, True, False, False], "dose": np.ones(4)})
    new = sl.predict(fitted(model), {"dose": [1.0, 2.0]}, seed=1)["time"]
    # The rate is gamma(4, 10), so a new time is Lomax.
    assert (new > 5).mean((0, 1)) == pytest.approx([1.5**-4, 2.0**-4], abs=0.025)
    assert (sl.simulate(model, 4000, seed=1)["time"] > 5).mean() == pytest.approx(1 / 36, abs=0.01)
