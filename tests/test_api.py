"""The public names, as users and their tools meet them. Run this file to rewrite the stub."""

import inspect
import re
import subprocess
import sys
import textwrap
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import slicpy as sl
from slicpy.distributions import FAMILIES
from slicpy.language import vocabulary

ROOT = Path(__file__).parent.parent
STUB = ROOT / "slicpy" / "__init__.pyi"
HEADER = """\
# Written by `python tests/test_api.py`, for editors and type checkers.

from typing import Any
"""
SPELLING = re.compile(r"\bsl\.(\w+)")
HEAVY = {"arviz_base", "h5py", "lark", "matplotlib", "networkx", "numba", "pandas", "sympy"}


def declaration(name, returns):
    """A function that is made at run time, as if it had been written out."""
    function = getattr(sl, name)
    parts = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind == parameter.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        parts.append(f"{parameter.name}: Any{default}")
    header = f"def {name}({', '.join(parts)}) -> {returns}:"
    text = inspect.getdoc(function)
    docstring = f'"""{text}\n"""' if "\n" in text else f'"""{text}"""'
    return f"{header}\n{textwrap.indent(docstring, '    ')}\n"


def current_stub():
    made = dict.fromkeys(FAMILIES, "Distribution") | {"distribution": "Any"}
    homes = {name: getattr(sl, name).__module__ for name in sl.__all__ if name not in made}
    imports = sorted(f"from {home} import {name} as {name}\n" for name, home in homes.items())
    declarations = [declaration(name, returns) for name, returns in made.items()]
    return "\n".join([HEADER, "".join(imports), "__version__: str\n", *declarations])


def test_the_stub_is_current():
    assert STUB.read_text(encoding="utf-8") == current_stub(), f"Run python {__file__}"


def test_a_star_import_gives_verbs_and_families_only():
    names = {}
    exec("from slicpy import *", names)
    assert {"sample", "cv", "Model", "normal"} <= names.keys()
    assert all(callable(value) for name, value in names.items() if name != "__builtins__")


def test_a_misspelt_name_offers_the_nearest():
    with pytest.raises(AttributeError, match="Did you mean 'student_t'"):
        sl.StudentT  # noqa: B018


def test_a_fit_in_place_of_a_model_is_told_where_its_model_is():
    with pytest.raises(TypeError, match=r"fit\.model"):
        sl.to_stan(sl.sample(sl.parse("a ~ std_normal()")))


def test_every_public_name_has_a_docstring():
    assert [name for name in sl.__all__ if not getattr(sl, name).__doc__] == []


def test_every_public_name_is_in_the_reference():
    listed = re.findall(r"^::: \S+\.(\w+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
    assert set(sl.__all__) - FAMILIES.keys() - set(listed) == set()


def test_the_index_sends_every_verb_to_a_page_that_explains_it():
    explained = set()
    for row in (ROOT / "docs/index.md").read_text("utf-8").splitlines():
        if link := re.search(r"\]\(([\w-]+\.md)\S*\) \|$", row):
            page = (ROOT / "docs" / link[1]).read_text("utf-8")
            explained |= set(SPELLING.findall(row)) & set(SPELLING.findall(page))
    functions = [name for name in sl.__all__ if inspect.isfunction(getattr(sl, name))]
    verbs = {name for name in functions if getattr(sl, name).__module__ != vocabulary.__name__}
    assert verbs - explained == set()


def test_importing_leaves_heavy_libraries_alone():
    code = "import sys, slicpy; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert (HEAVY | {"scipy.stats", "scipy.optimize"}).isdisjoint(loaded)


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["all"]
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in requirements}
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("slicpy/**/*.py"))
    imports = re.findall(r"^ *(?:import (\w+)|from (\w+)[\w.]* import )", source, re.M)
    libraries = {a or b for a, b in imports} & packages_distributions().keys() - {"slicpy"}
    assert "numpy" in libraries
    assert {library.replace("_", "-") for library in libraries} - declared == set()


if __name__ == "__main__":
    STUB.write_text(current_stub(), encoding="utf-8")
