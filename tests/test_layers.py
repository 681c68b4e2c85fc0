"""Imports point one way, in the order of the architecture page's table."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
TABLE = (ROOT / "docs/architecture.md").read_text().partition("## Folders")[2].partition("\n## ")[0]
LAYERS = re.findall(r"^\| `(\w+)` \|", TABLE, re.MULTILINE)


def test_every_folder_is_in_the_table():
    assert {path.parent.name for path in ROOT.glob("slicpy/*/__init__.py")} == set(LAYERS[1:])


def test_a_folder_imports_only_from_those_above_it():
    upward = []
    for path in ROOT.glob("slicpy/*/**/*.py"):
        allowed = LAYERS[: LAYERS.index(path.relative_to(ROOT).parts[1]) + 1]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            found = isinstance(node, ast.ImportFrom) and re.match(
                r"slicpy\.(\w+)", node.module or ""
            )
            if found and found[1] not in allowed:
                upward.append(f"{path.name} imports {node.module}")
    assert not upward
