"""The same requests, in the other ways that people write them."""

import warnings

import numpy as np
import pytest

import slicpy as sl

QUICK = {"seed": 1, "progress": False, "chains": 2}
ROWS = {"g": [0, 0, 1, 1], "y": [0.5, 1.0, -1.0, 0.0]}


@pytest.mark.parametrize("as_factor", [False, True])
def test_what_the_rewritten_model_draws_is_no_misspelt_column(as_factor):
    with sl.Model() as m:
        m.a = ~sl.std_normal(n=sl.levels(m.g))
        if as_factor:
            m.score = ~sl.factor(sl.normal(m.a[m.g], 1).logpdf(m.y))
        else:
            m.y = ~sl.normal(m.a[m.g], 1)
    rewritten = sl.cv(m(ROWS), {"g": [2], "y": [1.0]})
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*no such column")
        fit = sl.sample(rewritten, **QUICK)
    assert np.std(fit["a_held_out"]) == pytest.approx(1, abs=0.1)
