"""A saved fit comes back whole, and a file that is not whole is refused."""

import dataclasses
import datetime
import enum
import os
import pickle
import subprocess
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import slicpy as sl
from slicpy.language.model import program_of
from slicpy.model.columns import Column
from slicpy.model.program import Program
from slicpy.storage.records import COLUMN_PARTS

pytestmark = pytest.mark.filterwarnings("ignore::slicpy.ConvergenceWarning", "ignore:In .another")
HERE = Path(__file__).parent

with sl.Model() as grouped:
    grouped.b = ~sl.normal(0, 1)
    grouped.tau = ~sl.std_normal(lower=0)
    grouped.a = ~sl.normal(0, grouped.tau, n=sl.levels(grouped.g))
    grouped.sigma = ~sl.std_normal(lower=0)
    grouped.another = ~sl.normal(0, grouped.tau)
    grouped.mu = grouped.a[grouped.g] + grouped.b * (grouped.x - grouped.x.mean())
    grouped.y = ~sl.normal(grouped.mu, grouped.sigma)


def table(labels=("a", "b", "c", "d"), repeats=5):
    rng, g = np.random.default_rng(0), pd.Series(labels).repeat(repeats).reset_index(drop=True)
    x = rng.normal(size=len(g))
    effects = np.repeat(rng.normal(size=len(labels)), repeats)
    return pd.DataFrame({"g": g, "x": x, "y": x + effects + rng.normal(size=len(g))})


def fitted(model, method=sl.NUTS(target_accept=0.85)):  # noqa: B008
    return sl.sample(model, method, draws=30, chains=2, seed=2**70 + 1, progress=False)


def assert_same(loaded, fit):
    assert repr(loaded) == repr(fit)
    assert str(loaded.model) == str(fit.model)
    for name in fit.quantities.arrays:
        assert loaded.labels(name) == fit.labels(name)
        assert loaded[name].dtype == fit[name].dtype
        assert_array_equal(loaded[name], fit[name], err_msg=name)
    assert loaded.settings == fit.settings
    np.testing.assert_equal(loaded.stats, fit.stats)
    np.testing.assert_equal(loaded.info, fit.info)


@pytest.fixture
def again(tmp_path):
    def saved_and_loaded(fit, **functions):
        sl.save(fit, tmp_path / "fit.nc")
        loaded = sl.load(tmp_path / "fit.nc", functions)
        assert_same(loaded, fit)
        return loaded

    return saved_and_loaded


@pytest.fixture(scope="module")
def fit():
    return fitted(grouped(table()))


def test_a_fit_comes_back_whole_and_saves_again(fit, again):
    again(again(fit))
    assert_same(pickle.loads(pickle.dumps(fit)), fit)


def test_the_format_knows_every_field():
    """A new field belongs in storage/records.py, with a default for the files that lack it."""
    known = {
        Program: "statements returns lineage values intervened from_table columns memo",
        Column: " ".join(COLUMN_PARTS),
    }
    for record, names in known.items():
        assert [field.name for field in dataclasses.fields(record)] == names.split()


def test_a_range_of_ids_still_keys_a_pin(again):
    pin = pd.Series([5.0, 6.0, 7.0], pd.RangeIndex(3, name="g"))
    fit = fitted(grouped(table(pd.Categorical([0, 1, 2], [2, 1, 0])), a=pin))
    assert again(fit)["a"][0, 0].tolist() == [7, 6, 5]


def test_arviz_opens_the_file(fit, tmp_path):
    import arviz_stats

    sl.save(fit, tmp_path / "fit.nc", ["y_likelihood"])
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        assert_array_equal(tree.posterior["a"].sel(g="c"), fit["a"][..., 2])
        assert_array_equal(tree.log_likelihood["y"], fit["y_likelihood"])
        assert tree.sample_stats["diverging"].dtype == bool
        assert tree["slicpy"].attrs["model"] == str(fit.model)
        assert "mu" not in tree.posterior
        found = arviz_stats.summary(tree, round_to="none").loc["a[c]", "mean"]
    assert found == pytest.approx(fit["a"][..., 2].mean())


DAYS = pd.date_range("2020-03-28", periods=3)
LABELS = {
    "odd text": ["007", "", "a/b\n=é\0😀"],
    "integers": [-3, 2**62, 10],
    "fractions": [0.1, 1 / 3, np.inf],
    "booleans": [True, False],
    "own order": pd.Categorical(["low", "high"], ["low", "none", "high"], ordered=True),
    "nanoseconds": DAYS.as_unit("ns"),
    "zoned": DAYS.tz_localize("Europe/Paris"),
    "dates": [day.date() for day in DAYS],
    "intervals": pd.cut([1, 5, 9], 3),
    "months": pd.period_range("2020-01", periods=3, freq="M"),
    "tuples": [("a", 1), ("a", 2), ("b", 1)],
    "uuids": [uuid.UUID(int=1), uuid.UUID(int=2)],
    "bytes": [b"\xff", b"a"],
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_keep_their_type_and_order(kind, again):
    rows = table(LABELS[kind])
    fit = fitted(grouped(rows))
    new = rows.iloc[::-4]
    assert_array_equal(sl.predict(again(fit), new, 1)["y"], sl.predict(fit, new, 1)["y"])


def test_unused_columns_are_kept(again):
    rows = table(repeats=1).set_index(pd.MultiIndex.from_product([["p", "q"], [1, 2]]))
    rows["remark"] = ["a", None, "b", "a"]
    rows["mixed"] = [1, "1", Decimal("1.5"), datetime.time(9)]
    rows["site"] = pd.Categorical(["z", None, "y", "z"], ["z", "y"])
    rows["w"] = np.float32([1, 2, 4, 8])
    rows["gap"] = [1.0, np.nan, 2.0, 3.0]
    rows["wait"] = pd.to_timedelta([1, 2, 3, 4], "D")
    loaded = again(fitted(grouped(rows)))
    pd.testing.assert_frame_equal(pd.DataFrame(program_of(loaded.model).columns), rows)
    with sl.revise(loaded.model) as revised:
        revised.total = revised.w.sum()
    assert fitted(revised)["total"][0, 0] == 15


@pytest.mark.parametrize("library", [pl.DataFrame, pa.table])
def test_tables_of_other_libraries(library, again):
    rows = library(table().to_dict("list") | {"site": ["n", "s"] * 10})
    columns = program_of(again(fitted(grouped(rows))).model).columns
    assert list(columns["site"]) == ["n", "s"] * 10


def test_masks_pins_and_interventions(again):
    rows = table()
    y = np.ma.masked_array(rows.y, np.arange(20) == 3)
    pins = {"d": 0.0, "c": 1.0, "b": 2.0, "a": 3.0}
    fit = fitted(sl.do(grouped(rows, y=y, a=pins), sigma=2.0))
    loaded = again(fit)
    assert sl.activity(loaded.model) == sl.activity(fit.model)
    assert sl.logp(loaded.model, b=0.5, tau=1.0) == sl.logp(fit.model, b=0.5, tau=1.0)
    assert "sigma" in fitted(sl.unpin(loaded.model, "sigma")).names


def test_names_that_netcdf_or_arviz_reserve(again, tmp_path):
    with sl.Model() as m:
        m.draw = ~sl.std_normal(n=sl.levels(m.chain))
        m.draw_ = ~sl.std_normal()
        m.β = ~sl.std_normal(n=0)
        m.positive = m.draw_ > 0
        m.count = ~sl.poisson(np.exp(m.draw_))
        m.slicpy = ~sl.normal(m.draw[m.chain] + m.draw_ + m.β.sum(), 1)
    fit = again(fitted(m(chain=["a", "b"], slicpy=[1.0, 2.0])))
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        assert_array_equal(tree.posterior["draw__"], fit["draw"])


def test_an_incomplete_fit_stays_so(again):
    fit = fitted(grouped(table()))
    fit.complete = False
    assert not again(fit).complete


def test_simulations_and_predictions(fit, again):
    new = pd.DataFrame({"g": ["b", "new", "new"], "x": [0.0, 1.0, 2.0]})
    prediction = again(sl.predict(fit, new, sigma=0.5))
    assert_same(prediction.source, fit)
    again(sl.simulate(fit.model, 20))
    again(sl.simulate(fit.model(another=2.0), 20))
    again(sl.sample(grouped(g=["a"], x=[1.0]), draws=10))
    assert_same(pickle.loads(pickle.dumps(prediction)), prediction)


def test_a_prediction_too_large_to_write_is_drawn_again_alike(fit, again, monkeypatch):
    monkeypatch.setattr("slicpy.storage.netcdf.MOST_COMPUTED_NUMBERS", 1000)
    rows = np.arange(50_000)
    new = {"g": np.array(["a", "new", "newer"])[rows % 3], "x": rows / 50_000}
    assert "y" not in again(sl.predict(fit, new)).computed


@pytest.mark.parametrize("clusters", [12, 2100])
def test_cluster_effects_of_svi_whether_written_or_drawn_again(clusters, again, tmp_path):
    again(fitted(grouped(table(range(clusters))), sl.SVI()))
    with h5py.File(tmp_path / "fit.nc") as file:
        assert ("a" in file["posterior"]) == (clusters == 12)


def test_own_functions_are_passed_again(again, tmp_path):
    def doubled(x):
        return 2 * x

    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.y = ~sl.normal(m.mu * sl.opaque(doubled)(m.x), 1)
    again(fitted(m(x=[1.0, 2.0], y=[1.0, 2.0])), doubled=doubled)
    with pytest.raises(sl.ModelError, match="functions={'doubled': ...}"):
        sl.load(tmp_path / "fit.nc")


def test_objects_without_an_encoding_become_text(tmp_path):
    colours = list(enum.Enum("Colour", "red blue")) * 10
    with pytest.warns(UserWarning, match="type Colour are saved as text"):
        sl.save(fitted(grouped(table().assign(colour=colours))), tmp_path / "fit.nc")
    assert program_of(sl.load(tmp_path / "fit.nc").model).columns["colour"][1] == "Colour.blue"


def test_a_failed_save_leaves_the_old_file(fit, tmp_path, monkeypatch):
    path = tmp_path / "fit.nc"
    path.write_text("old")

    def full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        sl.save(fit, path)
    assert [one.read_text() for one in tmp_path.iterdir()] == ["old"]
    with pytest.raises(FileNotFoundError, match="no such folder"):
        sl.save(fit, tmp_path / "absent" / "fit.nc")


def test_foreign_and_newer_files(fit, tmp_path):
    path = tmp_path / "fit.nc"
    path.write_bytes(pickle.dumps(1))
    with pytest.raises(sl.FileError, match="not a saved fit"):
        sl.load(path)
    fit.to_arviz().to_netcdf(path)
    with pytest.raises(sl.FileError, match="sl.save did not write it"):
        sl.load(path)
    sl.save(fit, path)
    with h5py.File(path, "a") as file:
        file["slicpy"].attrs["format_version"] = 2
    with pytest.raises(sl.FileError, match="format version 2"):
        sl.load(path)


def test_damage_is_refused_or_harmless(fit, tmp_path):
    path = tmp_path / "fit.nc"
    sl.save(fit, path)
    whole, refused = path.read_bytes(), 0
    for place in range(9, len(whole), len(whole) // 60):
        path.write_bytes(whole[:place])
        with pytest.raises(sl.FileError, match="damaged or incomplete"):
            sl.load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :])
        try:
            loaded = sl.load(path)
        except sl.FileError:
            refused += 1
        else:
            assert_same(loaded, fit)
    assert refused > 10


OTHER_PROCESS = """
import sys, numpy as np, slicpy as sl
for path in sys.argv[1:]:
    fit = sl.load(path)
    prediction = sl.predict(fit, {"g": [3, 99], "x": [0.5, 1.0]}, seed=5)
    np.savez(path, y=prediction["y"], a=fit["a"], scores=sl.cv(fit, seed=5).pointwise)
"""


def test_another_process_predicts_and_cross_validates_identically(tmp_path):
    model = grouped(table(range(12)))
    fits = {tmp_path / "nuts": fitted(model), tmp_path / "svi": fitted(model, sl.SVI())}
    for path, fit in fits.items():
        sl.save(fit, path)
    subprocess.run([sys.executable, "-W", "ignore", "-c", OTHER_PROCESS, *fits], check=True)
    for path, fit in fits.items():
        other = np.load(path.with_suffix(".npz"))
        prediction = sl.predict(fit, {"g": [3, 99], "x": [0.5, 1.0]}, seed=5)
        assert_array_equal(other["y"], prediction["y"])
        assert_array_equal(other["a"], fit["a"])
        assert_array_equal(other["scores"], sl.cv(fit, seed=5).pointwise)


@pytest.mark.parametrize("method", ["NUTS", "SVI"])
def test_files_of_format_1_still_open(method):
    """These files are never written anew. A new format version adds files of its own."""
    path = HERE / f"format-1-{method.lower()}.nc"
    fit, rows = sl.load(path), table(list("abcdefgh"))
    assert (fit.method, fit.chains, fit.draws) == (method, 2, 30)
    assert fit.labels("a") == (list("abcdefgh"),)
    with xr.open_dataset(path, group="posterior") as posterior:
        assert set(posterior) == set(fit.names) == {"b", "tau", "a", "sigma", "another"}
        for name in fit.names:
            assert_array_equal(fit[name], posterior[name])
    x = program_of(fit.model).values["x"].values
    assert len(x) == len(rows)
    expected = fit["a"][..., 2] + fit["b"] * (1.5 - x.mean())
    assert_allclose(sl.predict(fit, {"g": ["c"], "x": [1.5]})["mu"][..., 0], expected)
