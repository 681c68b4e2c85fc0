"""The sampler's machine code is kept on disk."""

import subprocess
import sys
from pathlib import Path

import slicpy
from slicpy.native import store
from slicpy.nuts import compile_sampler


def test_a_later_process_runs_without_numba():
    compile_sampler()
    script = """
import sys, numpy as np
from slicpy.nuts import needs_compiling, screen
assert not needs_compiling()
assert screen(np.arange(40.0).reshape(2, 20, 1))[0] > 1.5
assert "numba" not in sys.modules
"""
    same_installation = Path(slicpy.__file__).parent.parent
    subprocess.run([sys.executable, "-c", script], cwd=same_installation, check=True)


def test_a_damaged_file_is_not_loaded(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "new"))
    assert store.read("code.bin") is None
    store.write("code.bin", b"machine code")
    assert store.read("code.bin") == b"machine code"
    (path,) = (tmp_path / "new").iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert store.read("code.bin") is None


def test_an_unwritable_folder_is_passed_over(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    places = [tmp_path / "file", tmp_path]
    monkeypatch.setattr(store, "folders", lambda: places)
    store.write("code.bin", b"machine code")
    assert store.read("code.bin") == b"machine code"
