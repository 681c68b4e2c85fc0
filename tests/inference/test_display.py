"""How a fit prints."""

import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest

import slicpy as sl


def effects(labels):
    with sl.Model() as m:
        m.a = ~sl.normal(0, 1, n=sl.levels(m.g))
        m.R = ~sl.lkj_corr(2, 2)
        m.y = ~sl.normal(m.a[m.g], 1)
    return sl.sample(m(g=labels, y=np.full(len(labels), 4.0)), seed=1, progress=False)


def test_the_table_has_the_posterior():
    lines = repr(effects(["north", "south"])).splitlines()
    assert lines[0] == "slicpy.Fit: 4 chains of 1,000 draws by NUTS, none divergent"
    assert [line.split("]")[0] for line in lines[2:-1]] == [
        "a[north",
        "a[south",
        "R[0, 1",
        "R[1, 0",
    ]
    numbers = list(map(float, lines[2].split()[1:]))
    assert numbers == pytest.approx([2, 0.707, 0.837, 2, 3.163], abs=0.08)


def test_labels_stay_text():
    fit = effects(["<script>&", "\x1b[31m\nred"])
    assert "a[<script>&]" in ET.fromstring(fit._repr_html_()).itertext()
    assert "\x1b" not in repr(fit) and "red]" in repr(fit)


def test_a_long_vector_is_cut_short():
    text = repr(effects(np.arange(300)))
    assert "... 297 more" in text and len(text.splitlines()) < 12


def test_printing_runs_no_python_function_and_nothing_large():
    calls = []
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.y = ~sl.normal(m.mu, 1)
        m.counted = sl.opaque(lambda mu: calls.append(mu) or mu)(m.mu)
        m.error = np.abs(m.y - m.mu).mean()
    for rows, hidden in ((3, "counted"), (5000, "counted, error")):
        fit = sl.sample(m(y=np.zeros(rows)), seed=1, progress=False)
        calls.clear()
        assert re.search(f"Not shown: {hidden}\\.", repr(fit)) and not calls


def test_a_draw_that_overflows_does_not_stop_printing():
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.y = ~sl.normal(m.mu, 1)
        m.count = ~sl.poisson_log(100 + m.mu)
    assert "Not shown: count" in repr(sl.sample(m(y=[0.0]), seed=1, progress=False))
