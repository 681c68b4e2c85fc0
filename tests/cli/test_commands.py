"""Each command gives what the library gives, and says by its exit code how it went."""

import csv
import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import slicpy as sl
from slicpy.cli.arguments import COMMANDS
from slicpy.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::slicpy.ConvergenceWarning")
FORMULA = "y ~ x + (1 | g)"
MODEL = """
b ~ normal(0, 1)
tau ~ std_normal(lower=0)
a ~ normal(0, tau, n=levels(g))
y ~ normal(a[g] + b * x, 1)
"""
SHORT = ["--draws", "100", "--chains", "2", "--seed", "1", "-q"]
rng = np.random.default_rng(0)
ROWS = pd.DataFrame({"g": ["007", "120", "7", "8"] * 6, "x": rng.normal(size=24)})
ROWS["y"] = ROWS.x + rng.normal(size=24)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("rows.csv", index=False)
    (tmp_path / "model.slic").write_text(MODEL)

    def command(*arguments, code=0):
        assert main(arguments) == code, capsys.readouterr().err
        printed = capsys.readouterr()
        return printed.err if code else printed.out

    return command


def frame(text):
    return pd.read_csv(io.StringIO(text), dtype={"g": str})


def library_fit(model):
    return sl.sample(model, draws=100, chains=2, seed=1, progress=False)


@pytest.mark.parametrize("command", COMMANDS)
def test_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: slicpy {command}" in capsys.readouterr().out


@pytest.mark.parametrize("line", ["", "fit", "sample", "sample m --draws 0", "check m --set a"])
def test_a_wrong_line_exits_with_2(line):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())


def test_check_and_explain(run):
    assert "It needs 'g', 'x'" in run("check", "model.slic")
    assert "24 observed values, 6 parameters" in run("check", "model.slic", "rows.csv")
    assert "5 parameters" in run("check", "model.slic", "--set", "tau=.5", "rows.csv")
    assert "y ~ normal(" in (text := run("explain", FORMULA, "rows.csv"))
    assert "transformed parameter" in text


@pytest.mark.parametrize("file", ["rows.csv", "rows.parquet", "rows.json", "records.json"])
def test_every_format_gives_the_librarys_draws(file, run, tmp_path):
    ROWS.to_parquet("rows.parquet")
    (tmp_path / "rows.json").write_text(json.dumps({"N": 24} | ROWS.to_dict("list")))
    (tmp_path / "records.json").write_text(json.dumps(ROWS.to_dict("records")))
    table = frame(run("sample", "model.slic", file, *SHORT, "-o", "fit.nc", "--csv", "-"))
    fit = library_fit(sl.parse(MODEL)(ROWS))
    assert list(table["name"]) == ["b", "tau", "a[007]", "a[120]", "a[7]", "a[8]"]
    assert_allclose(table["mean"], fit.summary()["mean"])
    assert_array_equal(sl.load("fit.nc")["a"], fit["a"])


def test_new_ids_are_read_as_the_fitted_ones_were(run, tmp_path):
    run("sample", FORMULA, "rows.csv", *SHORT, "-o", "fit.nc")
    (tmp_path / "new.csv").write_text("g,x,y\n120,1,\n7,2,\n99,2,\n")
    table = frame(run("predict", "fit.nc", "new.csv", "--seed", "3", "--csv", "-"))
    new = {"g": ["120", "7", "99"], "x": [1, 2, 2]}
    expected = sl.predict(library_fit(sl.formula(FORMULA, ROWS)), new, 3)["y"]
    assert list(table["g"]) == new["g"]
    assert_allclose(table["y_mean"], expected.mean((0, 1)))
    assert len(frame(run("predict", "fit.nc", "--set", "x=0", "--csv", "-"))) == 24
    assert "b_x" in run("summary", "fit.nc", "--names", "b_x")


def test_an_ordinal_outcome_is_predicted_by_category(run, tmp_path):
    (tmp_path / "o.slic").write_text("b ~ normal(0, 1); y ~ ordered_logistic(b * x, [-1.0, 1.0])")
    (tmp_path / "o.csv").write_text("x,y\n0,low\n0,high\n1,mid\n")
    run("sample", "o.slic", "o.csv", "--order", "y=low,mid,high", "-o", "fit.nc", "--seed", "1")
    table = frame(run("predict", "fit.nc", "--seed", "1", "--csv", "-"))
    shares = table.loc[0, ["P(y = low)", "P(y = mid)", "P(y = high)"]].astype(float)
    assert_allclose(shares, [0.269, 0.462, 0.269], atol=0.03)


def test_cross_validation_and_comparison(run):
    run("sample", FORMULA, "rows.csv", *SHORT, "-o", "fit.nc")
    run("sample", "y ~ (1 | g)", "rows.csv", *SHORT, "-o", "flat.nc")
    table = frame(run("cv", "fit.nc", "--folds", "2", "--csv", "-"))
    assert_allclose(table["elpd"], sl.cv(sl.load("fit.nc"), folds=2).pointwise)
    ranking = frame(run("cv", "flat.nc", "fit.nc", "--held-out", "rows.csv", "--csv", "-"))
    assert list(ranking["fit"]) == ["fit.nc", "flat.nc"]


def test_stan(run, tmp_path):
    code = sl.to_stan(sl.parse(MODEL)(ROWS)).code
    assert run("stan", "model.slic", "rows.csv") == code
    run("stan", "model.slic", "rows.csv", "-o", "out")
    assert json.loads((tmp_path / "out/data.json").read_text())["y"] == list(ROWS.y)


def test_labels_cannot_become_formulas(run, tmp_path):
    labels = ["=1+1", "+A1", "-x;=2", "@SUM(1)"]
    ROWS.assign(g=labels * 6, **{"=note": "\x1b[2J"}).to_csv("odd.csv", index=False)
    run("sample", FORMULA, "odd.csv", *SHORT, "-o", "fit.nc")
    assert "\x1b" not in run("predict", "fit.nc", "--csv", "out.csv")
    with open("out.csv", newline="") as file:
        header, *rows = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
    assert "'=note" in header
    assert [row[1] for row in rows[:4]] == [f"'{label}" for label in labels]
    assert [row[2] for row in rows] == list(ROWS.x)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "absent.slic"], "absent.slic: No such file"),
        (["check", "y ~ x"], "needs a data file"),
        (["check", "y ~ xx", "rows.csv"], "Did you mean 'x'"),
        (["check", "y ~ x", "rows.csv", "--family", "poisson"], "Row 1 of the data is line 3"),
        (["check", "model.slic", "rows.csv", "--set", "tua=1"], "Did you mean 'tau'"),
        (["check", "model.slic", "rows.csv", "--labels", "gg"], "no column 'gg'"),
        (["check", "rows.csv", "model.slic"], "rows.csv, line 1"),
        (["sample", "model.slic", "rows.csv", "--csv", "rows.csv"], "already in use"),
        (["sample", "model.slic", "rows.csv", "-o", "no/fit.nc"], "no such folder"),
        (["sample", "model.slic", "rows.csv", "--names", "bb"], "Did you mean 'b'"),
        (["predict", "rows.csv"], "not a saved fit"),
    ],
)
def test_faults_exit_with_1(arguments, message, run):
    assert message in run(*arguments, code=1)


def test_a_warning_fails_only_a_strict_run(run):
    few = "sample", "model.slic", "rows.csv", "--draws", "20", "--seed", "1"
    run(*few)
    assert "warning: " in run(*few, "--strict", code=3)


def test_the_module_runs_and_reads_standard_input():
    command = [sys.executable, "-m", "slicpy", "check", "y ~ x", "-"]
    done = subprocess.run(command, input=b"x,y\n1,2\n3,oops\n", capture_output=True)
    assert done.returncode == 1
    assert done.stderr.decode().startswith("slicpy: error: standard input, line 3: 'y' is 'oops'")


def test_a_value_is_set_by_its_columns_name_and_read_as_the_column_was(run):
    ROWS.assign(seed=ROWS.x**2).rename(columns={"x": "my x"}).to_csv("rows.csv", index=False)
    run("sample", "y ~ `my x` + seed + (1 | g)", "rows.csv", "-o", "fit.nc", *SHORT)
    settings = ["--set", "g=120", "--set", "my x=2", "--set", "seed=0"]
    table = frame(run("predict", "fit.nc", "rows.csv", *settings, "--csv", "-", "-q"))
    assert list(table)[:6] == ["row", "g", "my x", "y", "seed", "y_mean"]
    assert (set(table.g), set(table["my x"])) == ({"120"}, {2})
    expected = sl.predict(sl.load("fit.nc"), {"g": ["120"], "my x": [2], "seed": [0]}, seed=1)
    assert table.y_mean.mean() == pytest.approx(expected["y"].mean(), abs=0.3)
