"""Reuse, swaps, pins and interventions, against densities written out with SciPy."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import slicpy as sl

OBS = np.array([0.3, -1.2, 2.1, 0.8])
TABLE = pd.DataFrame({"g": list("abab"), "x": [0.5, 1.0, -1.0, 2.0], "obs": OBS})
POINT = {
    "obs_location_location": 0.2,
    "obs_location_scale": 1.5,
    "obs_location": OBS / 2,
    "obs_scale": 0.7,
}

with sl.Model() as prior:
    prior.location = ~sl.std_normal()
    prior.scale = ~sl.std_lognormal()
    prior.x = ~sl.normal(prior.location, prior.scale, n=prior.n)

with sl.Model() as pooled:
    pooled.obs_location = ~sl.std_normal()
    pooled.obs_scale = ~sl.std_lognormal()
    pooled.obs = ~sl.normal(pooled.obs_location, pooled.obs_scale)

with sl.Model() as hierarchical:
    hierarchical.obs_location = ~prior(n=4)
    hierarchical.obs_scale = ~sl.std_lognormal()
    hierarchical.obs = ~sl.normal(hierarchical.obs_location, hierarchical.obs_scale)


def normal(x, mean=0, sd=1):
    return stats.norm.logpdf(x, mean, sd).sum()


def hierarchical_density(scale=1.5):
    scales = stats.lognorm.logpdf([scale, 0.7], 1).sum()
    return normal(0.2) + scales + normal(OBS / 2, 0.2, scale) + normal(OBS, OBS / 2, 0.7)


def parameters(model):
    return {name for name, part in sl.activity(model).items() if part == "parameter"}


def test_a_reused_prior_has_the_density_written_out():
    assert sl.logp(hierarchical(obs=OBS), **POINT) == pytest.approx(hierarchical_density())


@pytest.mark.parametrize("reread", [lambda model: model, lambda model: sl.parse(str(model))])
def test_the_swapped_pooled_model_is_the_hierarchical_one(reread):
    base = reread(pooled)
    for swapped in (
        base(obs_location=~prior(n=4))(obs=OBS),
        base(obs=OBS)(obs_location=~prior(n=4)),
        base(obs_location=~prior, obs_location_n=4, obs=OBS),
        base(obs=OBS)(obs_location=~prior(n=base.obs.shape[0])),
        base(obs_location=~prior(n=base.obs.size))(obs=OBS),
    ):
        assert sl.logp(swapped, **POINT) == pytest.approx(hierarchical_density())
        assert sl.logp(reread(swapped)(obs=OBS, **given_n(swapped)), **POINT) == pytest.approx(
            hierarchical_density()
        )
    assert str(base(obs_location=~prior(n=4))) == str(hierarchical)


def given_n(model):
    return {"obs_location_n": 4} if "obs_location_n" in dir(model) else {}


def test_a_pinned_scale_keeps_its_term_and_can_be_freed():
    pinned = hierarchical(obs=OBS, obs_location_scale=1.0)
    point = {name: value for name, value in POINT.items() if name != "obs_location_scale"}
    assert sl.logp(pinned, **point) == pytest.approx(hierarchical_density(1.0))
    assert parameters(sl.unpin(pinned, "obs_location_scale")) == set(POINT)
    in_block = pooled(obs=OBS, obs_location=~prior(n=4, scale=1.0))
    assert sl.logp(in_block, **point) == pytest.approx(hierarchical_density(1.0))
    assert parameters(sl.unpin(in_block, "obs_location_scale")) == set(POINT)


@pytest.mark.parametrize("given", [(), ("obs_location",), ("obs_scale",)])
def test_without_observations_the_rest_is_drawn_directly(given):
    assert sl.activity(pooled(**dict.fromkeys(given, 1.0))) == {
        name: "data" if name in given else "generated quantity"
        for name in ("obs_location", "obs_scale", "obs")
    }


def test_observations_make_parameters_and_add_quantities():
    assert sl.activity(pooled(obs=OBS)) == {
        "obs_location": "parameter",
        "obs_scale": "parameter",
        "obs": "data",
        "obs_likelihood": "generated quantity",
        "obs_prediction": "generated quantity",
    }


@pytest.mark.parametrize(
    "edit",
    [
        lambda m: m(obs_scael=1.0),
        lambda m: m(obs_scael=~sl.exponential(1)),
        lambda m: m(TABLE, obs_scael=1.0),
        lambda m: sl.do(m, obs_scael=1.0),
        lambda m: sl.unpin(m, "obs_scael"),
        lambda m: prior(n=2)(x=~m(obs_scael=~sl.exponential(1))),
        lambda m: prior(n=2)(x=~m(obs_scael=~sl.exponential(prior.scale))),
    ],
)
def test_a_misspelt_name_is_offered_the_nearest(edit):
    with pytest.raises(sl.ModelError, match="Did you mean 'obs_scale'"):
        edit(pooled)


def test_pinning_conditions_and_do_intervenes():
    with sl.Model() as m:
        m.mu = ~sl.normal(0, 1)
        m.x = ~sl.normal(m.mu, 1)
        m.twice = 2 * m.mu
    for model, mean, sd in [(m(x=2), 1, 0.7071), (sl.do(m, x=2), 0, 1)]:
        mu = sl.sample(model, seed=1, progress=False)["mu"]
        assert (mu.mean(), mu.std()) == pytest.approx((mean, sd), abs=0.06)
    with pytest.raises(sl.ModelError, match="sl.do"):
        m(twice=1.0)
    assert sl.activity(sl.do(m, twice=1.0))["twice"] == "data"


def test_a_swap_frees_a_pin_and_an_outcome_keeps_its_data():
    model = pooled(obs=OBS, obs_scale=2.0)
    assert parameters(model(obs_scale=~sl.exponential(1))) == {"obs_location", "obs_scale"}
    heavy = model(obs=~sl.student_t(3, model.obs_location, 1))
    assert "obs_scale" not in dir(heavy)
    expected = normal(0.5) + stats.t.logpdf(OBS, 3, 0.5).sum()
    assert sl.logp(heavy, obs_location=0.5) == pytest.approx(expected)


def test_a_known_number_from_a_mapping_can_become_a_parameter():
    model = sl.parse("y ~ normal(0, sd)")({"y": OBS, "sd": 2.0})
    assert parameters(model(sd=~sl.exponential(1))) == {"sd"}


def test_names_of_two_copies_are_distinct_and_a_clash_is_an_error():
    with sl.Model() as m:
        m.a, m.b = ~prior(n=2), ~prior(n=3)
    assert {"a_scale", "b_scale"} <= set(dir(m))
    for lines in (["a_scale = 1", "a ~ p()"], ["a ~ p()", "a_scale ~ exponential(1)"]):
        with pytest.raises(sl.ModelError, match="a_scale"):
            sl.parse("\n".join([f"model p {{ {prior} }}", *lines]))
    with pytest.raises(sl.ModelError, match="'a_scale'"):
        sl.parse("a_scale = 1; a ~ std_normal()")(a=~prior)


def regression():
    with sl.Model() as m:
        m.a = ~prior(n=sl.levels(m.g))
        m.b = ~sl.normal(0, 1)
        m.noise = ~sl.exponential(1)
        m.obs = ~sl.normal(m.a[m.g] + m.b * m.x, m.noise)
    return m


def add_curvature(model):
    with sl.revise(model) as m:
        m.obs = ~sl.normal(m.a[m.g] + m.b * m.x + m.c * m.x**2, m.noise)
        m.c = ~sl.normal(0, 3)
    return m


def test_edits_compose_in_any_order_and_leave_the_original():
    base = regression()
    before = str(base), sl.activity(base)
    edits = [
        lambda m: m(TABLE),
        lambda m: m(a_scale=2.0),
        lambda m: m(b=~sl.student_t(3, 0, 1)),
        lambda m: sl.do(m, noise=0.5),
        add_curvature,
    ]
    a, x = np.array([0.1, -0.4]), TABLE["x"]
    expected = normal(0.3) + stats.lognorm.logpdf(2, 1) + normal(a, 0.3, 2) + normal(0.2, 0, 3)
    expected += stats.t.logpdf(0.6, 3) + normal(OBS, a[[0, 1, 0, 1]] + 0.6 * x + 0.2 * x**2, 0.5)
    for order in itertools.permutations(edits):
        model = base
        for edit in order:
            model = edit(model)
        assert sl.logp(model, a_location=0.3, a=a, b=0.6, c=0.2) == pytest.approx(expected)
    assert (str(base), sl.activity(base)) == before


def test_an_intervention_on_an_input_outlasts_a_later_table():
    point = {"a_location": 0, "a_scale": 1, "a": [0, 1], "b": 2, "noise": 1}
    first, last = sl.do(regression(), x=1.0)(TABLE), sl.do(regression()(TABLE), x=1.0)
    assert sl.logp(first, **point) == sl.logp(last, **point)


def test_a_new_mediator_finds_its_column_whenever_the_table_came():
    def mediated(model):
        with sl.revise(model) as m:
            m.x = ~sl.normal(m.obs_location * m.z, 1)
            m.obs = ~sl.normal(m.x, m.obs_scale)
        return m

    table = TABLE.assign(z=[1, 2, 3, 4])
    assert sl.activity(mediated(pooled(table))) == sl.activity(mediated(pooled)(table))
    assert sl.activity(mediated(pooled(table)))["x"] == "data"


@pytest.mark.parametrize("reread", [lambda model: model, lambda model: sl.parse(str(model))])
def test_swaps_inside_and_of_nested_submodels(reread):
    nested = reread(hierarchical(obs_location_scale=~prior(n=1), obs_location_scale_scale=2.0))
    assert "obs_location_scale_location" in dir(nested)
    assert str(nested(obs_location_scale=~sl.std_lognormal())) == str(hierarchical)
    assert str(nested(obs_location=~sl.std_normal())) == str(pooled)


def test_a_submodel_takes_swaps_in_the_outer_names():
    with sl.Model() as m:
        m.rate = ~sl.exponential(1)
        m.a = ~hierarchical(obs_location=~prior(n=m.k, scale=~sl.exponential(m.rate)))
    assert "a_obs_location_scale ~ exponential(rate)" in str(m)
    assert "n=k" in str(m)
    assert str(m).count("std_lognormal") == 1


def test_two_submodels_can_share_a_random_scale():
    with sl.Model() as m:
        m.tau = ~sl.exponential(1)
        m.a = ~prior(n=1, scale=m.tau, location=0.0)
        m.b = ~prior(n=1, scale=2 * m.tau, location=0.0)
        m.y = ~sl.normal(m.a + m.b, 1)
    expected = -1.5 + 2 * normal(0) + normal(1, 0, 1.5) + normal(2, 0, 3) + normal(0, 3)
    assert sl.logp(m(y=[0.0]), tau=1.5, a=[1], b=[2]) == pytest.approx(expected)


def test_a_tuple_of_sizes_keeps_its_labels_in_a_submodel():
    with sl.Model() as m:
        m.a = ~prior(n=(sl.levels(m.g), 3))
    assert sl.explain(m(TABLE))["a"].axes == ("g: 2", "3")


def test_a_submodel_checks_its_declared_input():
    declared = sl.parse("x = input(shape=(3,)); y ~ normal(x, 1)")
    with sl.Model() as m:
        m.a = ~declared(x=m.x)
    with pytest.raises(sl.ModelError, match="declared"):
        m(x=OBS)


def test_a_computed_outcome_may_be_read_before_its_tilde():
    with sl.Model() as m:
        m.z = np.log(m.y)
        m.mu = ~sl.normal(m.z.mean(), 1)
        m.z = ~sl.normal(m.mu, m.z.std())
    z = np.log([1, 2, 4])
    expected = normal(0.5, z.mean()) + normal(z, 0.5, z.std())
    for model in (m, sl.parse(str(m))):
        assert sl.logp(model(y=[1, 2, 4]), mu=0.5) == pytest.approx(expected)


def test_a_whole_outcome_and_a_slice_replace_each_other():
    with sl.revise(pooled(obs=OBS)) as lagged:
        lagged.obs[1:] = ~sl.normal(lagged.obs_location * lagged.obs[:-1], 1)
    expected = normal(0.5) + normal(OBS[1:], 0.5 * OBS[:-1])
    assert sl.logp(lagged, obs_location=0.5) == pytest.approx(expected)
    wider = lagged(obs=~sl.normal(lagged.obs_location, 2))
    assert sl.logp(wider, obs_location=0.5) == pytest.approx(normal(0.5) + normal(OBS[1:], 0.5, 2))
    with pytest.raises(sl.ModelError, match="slices"):
        sl.do(lagged, obs=OBS)


def test_an_outcome_that_nothing_reads_any_more_can_be_drawn():
    model = sl.parse("mu ~ normal(mean(y), 1); y ~ normal(mu, 1)")(mu=~sl.normal(0, 1))
    assert sl.activity(model)["y"] == "generated quantity"


def test_a_circle_of_parameters_is_an_error():
    with pytest.raises(sl.ModelError, match="one another"):
        hierarchical(obs_location_scale=np.exp(hierarchical.obs_location.sum()))


def test_declaring_a_bound_input_keeps_its_value():
    with sl.revise(regression()(TABLE)) as m:
        m.x = sl.input(shape=(4,))
    assert sl.explain(m).unbound == ()
