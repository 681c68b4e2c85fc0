"""Names, data, files, starting values and refusals."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from stan.judge import assert_same_density, check, loaded, quantities
from stan.models import MODELS

import slicpy as sl

AWKWARD = [
    "offset",
    "offset_",
    "reject",
    "x__",
    "β",
    "beta",
    "class",
    "i",
    "N",
    "sign",
    "日本",
]


def test_names_are_changed_reversibly():
    with sl.Model() as m:
        for name in AWKWARD:
            setattr(m, name, ~sl.std_normal())
        m.target = ~sl.normal(sum(np.sign(getattr(m, name)) for name in AWKWARD) * m.lower, 1)
    program = check(m(lower=[1.0, 2.0], target=[0.5, 1.0]))
    assert program.code.isascii()
    assert len(set(program.names.values())) == len(program.names) == len(AWKWARD) + 4
    assert all(program.names[name] == name for name in ("offset_", "beta", "i", "N"))
    assert (program.names["β"], program.names["lower"]) == ("beta_2", "lower_")


@pytest.mark.parametrize(
    "label", ["a\n} model { reject(1); }", "*/ x", "end\\", '"«1»', "\r#include"]
)
def test_labels_stay_text(label):
    with sl.Model() as m:
        m.a = ~sl.std_normal(n=sl.levels(m.g))
        m.y = ~sl.normal(m.a[m.g] * (m.g == label) + m.a.at(label), 1)
    program = check(m(g=[label, "plain", label], y=[1.0, 2.0, 3.0]))
    statements = "".join(line.partition("//")[0] for line in program.code.splitlines())
    assert label not in statements and "\\" not in program.code and program.code.isascii()
    assert program.labels == {"N_g": sorted([label, "plain"])}


def test_data_are_ready_for_json():
    with sl.Model() as m:
        m.b = ~sl.std_normal(n=m.X.shape[1])
        m.none = ~sl.normal(m.X @ m.b, 1)
        m.time = ~sl.censored(sl.normal(m.b[0], 1), upper=m.end)
        m.y = ~sl.poisson_log(m.b[m.place])
        m.kind = ~sl.categorical_logit(m.b)
    data = {"X": np.zeros((0, 2)), "none": [], "end": [3, np.inf], "time": [3, 1], "y": [7]}
    model = m(**data, place=[0], kind=[0, 1])
    program, _ = assert_same_density(model)
    found = json.loads(json.dumps(program.data, allow_nan=False))
    assert (found["end"], found["X"], found["N"], found["K"]) == ([3, "Inf"], [], 0, 2)
    assert (found["y"], found["place"], found["kind"]) == ([7], [1], [1, 2])


def test_a_count_beyond_stans_ints_is_refused():
    with sl.Model() as m:
        m.a = ~sl.std_normal()
        m.y = ~sl.poisson(np.exp(m.a) * m.people)
    with pytest.raises(sl.ModelError, match=r"'y'.*3000000000.* in row 1.*2,147,483,647"):
        sl.to_stan(m(y=[1, 3_000_000_000], people=[1, 2]))
    assert check(m(y=[1, 2], people=[1, 3_000_000_000])).data["people"] == [1, 3e9]


def test_large_counts_are_drawn_and_an_overflow_spares_the_rest(capfd):
    with sl.Model() as m:
        m.a = ~sl.std_normal()
        m.y = ~sl.poisson_log(m.log_rate + 1e-9 * m.a)
    outputs = quantities(loaded(sl.to_stan(m(log_rate=[22.0, 50.0], y=[1, 1]))))
    large, too_large = outputs["y_prediction"][0]
    assert large == pytest.approx(3.585e9, rel=1e-3) and np.isnan(too_large)
    assert np.isfinite(outputs["a"]).all() and np.isfinite(outputs["y_likelihood"]).all()
    assert "y_prediction overflows in row 2" in "".join(capfd.readouterr())


@pytest.mark.parametrize(("limit", "expected"), [(10, -53.2313), (40, -804.6084)])
def test_the_upper_normal_tail(limit, expected):
    with sl.Model() as m:
        m.mu = ~sl.flat()
        m.y = ~sl.censored(sl.normal(m.mu, 1), upper=limit)
    value, slope = loaded(sl.to_stan(m(y=limit))).log_prob_grad([0.0])
    assert value == pytest.approx(expected, abs=1e-4)
    assert slope[0] == pytest.approx(limit + 1 / limit, rel=1e-3)


def test_save(tmp_path):
    model = MODELS["multilevel"](6)
    program, start = sl.to_stan(model), {"effect_z": pd.Series({"s1": 2.0, "s0": 1.0}), "noise": 3}
    path = program.save(tmp_path / "new" / "folder", inits=start)
    assert path.read_text() == program.code == str(program)
    assert json.loads(path.with_name("data.json").read_text()) == program.data
    assert json.loads(path.with_name("inits.json").read_text()) == {"effect_z": [1, 2], "noise": 3}

    starts = sl.inits(model, seed=1)
    program.save(tmp_path, inits=[starts(0), starts(1)])
    theta = loaded(program).unconstrain((tmp_path / "inits_2.json").read_text())
    np.testing.assert_allclose(theta, sl.log_density(model).unconstrain(starts(1)))


@pytest.mark.parametrize(
    ("inits", "message"),
    [({"nois": 1}, "Did you mean 'noise'"), ({"noise": -1}, "noise.*-1"), (0.5, "must be a dict")],
)
def test_bad_starting_values_write_nothing(tmp_path, inits, message):
    with pytest.raises(sl.ModelError, match=message):
        sl.to_stan(MODELS["multilevel"](6)).save(tmp_path, inits=inits)
    assert not list(tmp_path.iterdir())


ONLY_SAMPLED = sl.distribution("only_sampled", lambda x: -(x**2), sampler=lambda rng, size: 0)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (lambda m: ~sl.normal(sl.opaque(np.sin)(m.a), 1), "cannot call Python"),
        (lambda m: np.linalg.svdvals(m.a * sl.eye(2)), "np.linalg.svdvals is computed by Python"),
        (lambda m: ~sl.flat(), "not normalised"),
        (lambda m: ~ONLY_SAMPLED(), "Python sampler of only_sampled"),
    ],
)
def test_what_stan_cannot_express_is_refused_by_name(statement, message):
    with sl.Model() as m:
        m.a = ~sl.std_normal()
        m.y = ~sl.normal(m.a, 1)
        m.culprit = statement(m)
    with pytest.raises(sl.ModelError, match=f"(?s)In 'culprit'.*{message}.*test_interface.py"):
        sl.to_stan(m(y=1.0))


def test_an_input_needs_a_value_or_a_type():
    with sl.Model() as m:
        m.y = ~sl.normal(m.x, 1)
    with pytest.raises(sl.ModelError, match=r"'x'.*Bind it.*sl.input"):
        sl.to_stan(m)


def test_the_manual_shows_what_its_model_exports():
    page, names = (Path(__file__).parents[2] / "docs" / "stan.md").read_text(encoding="utf-8"), {}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], names)
    assert f"```stan\n{names['program'].code}```" in page
