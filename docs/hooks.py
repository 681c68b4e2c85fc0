"""Lets MkDocs build the pages as they are written for reading in the repository."""

import re
from pathlib import Path

from mkdocs.structure.files import File

CODE = re.compile(r"`[^`]*`")


def on_files(files, config):
    changelog = Path(config.config_file_path).with_name("CHANGELOG.md")
    files.append(File.generated(config, "changelog.md", abs_src_path=str(changelog)))
    return files


def on_page_markdown(markdown, **_):
    """In a table's code, GitHub needs a backslash before a bar, and MkDocs would show it."""
    return "\n".join(
        CODE.sub(lambda code: code[0].replace("\\|", "|"), line) if line.startswith("|") else line
        for line in markdown.splitlines()
    )
