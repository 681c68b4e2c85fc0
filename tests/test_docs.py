"""The manual's code and the examples run as written."""

import re
import runpy
import sys
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = sorted(ROOT.glob("examples/*.py"))


def script_of(page):
    """The page's Python blocks, each on the lines that it has in the page."""
    text, script = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        script += "\n" * (text.count("\n", 0, block.start(2)) - script.count("\n"))
        script += textwrap.dedent(block[2])
    return script


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a script as the main program, in an empty folder and without a screen."""
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")

    def run_script(path):
        monkeypatch.setattr(sys, "argv", [str(path)])
        runpy.run_path(str(path), run_name="__main__")

    yield run_script
    plt.close("all")


@pytest.mark.parametrize("page", list(filter(script_of, PAGES)), ids=lambda page: page.name)
def test_page_runs(page, run, tmp_path):
    script = tmp_path / f"{page.stem}_page.py"
    script.write_text(script_of(page), encoding="utf-8")
    run(script)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_example_runs(example, run):
    run(example)


def test_every_page_example_and_limit_can_be_found():
    def text_of(path):
        return (ROOT / path).read_text(encoding="utf-8")

    assert [p.name for p in PAGES[1:] if f"(docs/{p.name})" not in text_of("README.md")] == []
    assert [e.name for e in EXAMPLES if f"`{e.name}`" not in text_of("docs/examples.md")] == []
    limited = [page for page in PAGES[1:] if re.search(r"^## .*[Ll]imits$", text_of(page), re.M)]
    assert [p.name for p in limited if f"({p.name}#" not in text_of("docs/limits.md")] == []


def test_blocks_keep_their_line_numbers(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "Text\n```python\na = 1\n```\n```sh\nls\n```\n- Item\n  ```python\n  b = a\n  ```\n"
    )
    assert script_of(page).splitlines() == ["", "", "a = 1", *[""] * 6, "b = a"]
