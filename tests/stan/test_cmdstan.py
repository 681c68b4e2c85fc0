"""The real thing: Stan's compiler takes every program, and CmdStan samples two of them."""

import ast
import contextlib
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from distributions.cases import CASES
from stan.models import MODELS

import slicpy as sl
from slicpy.stan import library

CMDSTAN = Path(os.environ.get("CMDSTAN", "missing"))
EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.py"))
pytestmark = pytest.mark.skipif(
    not list(CMDSTAN.glob("bin/stanc*")), reason="CMDSTAN does not name an installation of CmdStan"
)


def assert_compiles(code, folder):
    (folder / "model.stan").write_text(code)
    command = [CMDSTAN / "bin" / "stanc", folder / "model.stan"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and "Warning" not in result.stderr, code + result.stderr


class NotRun(Exception):
    pass


def models_of(example, monkeypatch):
    """The models that an example fits. Its fits, and whatever needs them, are passed over."""
    models, names = [], {"__name__": "__main__", "__file__": str(example)}

    def record(model, *args, **kwargs):
        models.append(model)
        raise NotRun

    monkeypatch.setattr(sl, "sample", record)
    for statement in ast.parse(example.read_text(encoding="utf-8")).body:
        with contextlib.suppress(Exception if models else NotRun):
            exec(compile(ast.Module([statement], []), example, "exec"), names)
    return models


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_stanc_takes_the_examples(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    models = models_of(example, monkeypatch)
    assert models or "sl.sample(" not in example.read_text(encoding="utf-8")
    for model in models:
        assert_compiles(sl.to_stan(model).code, tmp_path)


@pytest.mark.parametrize("name", MODELS)
def test_stanc_takes_the_models(name, tmp_path):
    assert_compiles(sl.to_stan(MODELS[name](12)).code, tmp_path)


def test_stanc_takes_every_draw_and_the_library(tmp_path):
    with sl.Model() as m:
        for case in CASES:
            setattr(m, case.name, ~getattr(sl, case.name)(*case.args))
    assert_compiles(sl.to_stan(m).code, tmp_path)
    assert_compiles("functions {\n" + "\n".join(library.functions().values()) + "\n}", tmp_path)


@pytest.mark.parametrize("name", ["multilevel", "survival"])
def test_cmdstan_finds_the_same_posterior(name, tmp_path):
    cmdstanpy = pytest.importorskip("cmdstanpy")
    model = MODELS[name](60)
    program = sl.to_stan(model)
    path = program.save(tmp_path, inits=sl.inits(model, seed=1)(0))
    compiled = cmdstanpy.CmdStanModel(stan_file=path)
    files = {"data": str(tmp_path / "data.json"), "inits": str(tmp_path / "inits.json")}
    theirs = compiled.sample(**files, chains=1, iter_warmup=400, seed=1, show_progress=False)
    ours = sl.sample(model, seed=1, progress=False)
    for name in [name for name, role in sl.activity(model).items() if "data" not in role]:
        mine, other = ours[name].reshape(4000, -1), theirs.stan_variable(program.names[name])
        error = np.abs(mine.mean(0) - other.reshape(1000, -1).mean(0))
        assert (error <= 0.3 * mine.std(0) + 1e-9).all(), name
