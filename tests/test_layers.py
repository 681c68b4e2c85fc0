"""Imports point one way, in the order of the architecture page's table."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
TABLE = (ROOT / "docs/architecture.md").read_text().partition("## Folders")[2].partition("\n## ")[0]
LAYERS = re.findall(r"^\| `(\w+)` \|", TABLE, re.MULTILINE)


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_folder_is_in_the_table():
    assert {path.parent.name for path in ROOT.glob("slicpy/*/__init__.py")} == set(LAYERS[1:])


def test_a_folder_imports_only_from_those_above_it():
    upward = []
    for path in ROOT.glob("slicpy/*/**/*.py"):
        allowed = LAYERS[: LAYERS.index(path.relative_to(ROOT).parts[1]) + 1]
        for name in imported_by(path):
            package, _, inside = name.partition(".")
            folder = inside.partition(".")[0]
            if package == "slicpy" and folder and folder not in allowed:
                upward.append(f"{path.name} imports {name}")
    assert not upward
