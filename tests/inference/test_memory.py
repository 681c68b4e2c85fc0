"""Large quantities come in bounded memory, and what cannot fit is refused before it starts."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import slicpy as sl
from slicpy.inference import memory, summaries

pytestmark = pytest.mark.filterwarnings("ignore::slicpy.ConvergenceWarning")

with sl.Model() as line:
    line.b = ~sl.normal(0, 1)
    line.y = ~sl.normal(line.b * line.x, 1)


def fitted(rows, draws):
    x = np.linspace(-1, 1, rows)
    return sl.sample(line(x=x, y=x), draws=draws, chains=2, seed=1, progress=False)


def test_chunks_are_the_whole_in_order():
    fit = fitted(5000, 60)
    for name in ["b", "x", "y_prediction", "y_likelihood"]:
        parts = list(fit.chunks(name))
        assert len(parts) > 1 or not name.startswith("y")
        assert_array_equal(np.concatenate(parts).reshape(fit[name].shape), fit[name])
    with pytest.raises(KeyError, match="y_prediction"):
        fit.chunks("y_predicton")


def test_a_summary_in_parts_is_exact_and_holds_little(monkeypatch):
    fit = fitted(10_007, 300)
    whole = fit["y_prediction"].reshape(600, -1)
    expected = [whole.mean(0), whole.std(0, ddof=1), *np.quantile(whole, [0.05, 0.5, 0.95], axis=0)]
    monkeypatch.setattr(summaries, "HELD_NUMBERS", 1 << 18)
    monkeypatch.setattr(summaries, "SPILLED_NUMBERS", 600 * 4000)
    tracemalloc.start()
    try:
        table = fit.summary("y_prediction")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_allclose(table[summaries.ESTIMATES].T, expected, atol=1e-12)
    assert peak < whole.nbytes / 2


@pytest.mark.parametrize("correlation", [0.0, 0.8])
def test_the_compiled_diagnostics_are_near_arvizs(correlation):
    noise = np.random.default_rng(0).normal(size=(4, 1000, 20))
    draws = lfilter([1], [1, -correlation], noise, axis=1)
    estimates = summaries._estimates(draws)
    quick, ranked = (summaries._diagnostics(draws, estimates, how) for how in (False, True))
    assert_allclose(np.median(quick / ranked, axis=0), 1, atol=0.1)
    assert_allclose(quick[:, 3], ranked[:, 3], atol=0.005)


def test_what_cannot_fit_is_refused(monkeypatch):
    fit = fitted(100_000, 200)
    monkeypatch.setattr(memory, "available", lambda: 2**28)
    with pytest.raises(MemoryError, match=r"needs 0.3 GiB.*fit.chunks\('y_prediction'\)"):
        fit["y_prediction"]
    with pytest.raises(sl.TooLarge, match="This export"):
        fit.to_arviz(log_likelihood=True)
    assert next(fit.chunks("y_prediction")).shape[1] == 100_000


@pytest.mark.parametrize("method", [sl.NUTS(), sl.SVI()])
def test_too_many_draws_are_refused(method):
    model = sl.formula("y ~ (1 | g)", {"y": [1.0, 2.0, 4.0, 3.0], "g": [1, 1, 2, 2]})
    with pytest.raises(sl.TooLarge, match="fewer draws"):
        sl.sample(model, method, draws=10**13)


def test_a_containers_limit_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_CGROUP", tmp_path)
    (tmp_path / "memory.stat").write_text("anon 1000\nfile 500\n")
    (tmp_path / "memory.max").write_text("5000\n")
    assert memory.available() == 4000
    (tmp_path / "memory.max").write_text("max\n")
    assert memory.available() > 4000
