"""Models with many fixed effects, whose skew is measured along random directions."""

import numpy as np
import pytest
from glmm.examples import OUTCOMES, assert_agree, nuts, svi

import slicpy as sl
from slicpy.glmm import skew


def wide(family, fixed, rows):
    rng = np.random.default_rng(1)
    g = np.arange(rows) // 10
    x = np.column_stack([np.ones(rows), rng.normal(size=(rows, fixed - 1))])
    eta = x @ rng.normal(size=fixed) / np.sqrt(fixed) + rng.normal(size=rows // 10)[g]
    with sl.Model() as m:
        m.b = ~sl.normal(0, 2, n=fixed)
        m.sd = ~sl.exponential(1)
        m.u = ~sl.normal(0, m.sd, n=sl.levels(m.g))
        if family == "normal":
            m.noise = ~sl.exponential(1)
            m.y = ~sl.normal(m.x @ m.b + m.u[m.g], m.noise)
        else:
            m.y = ~getattr(sl, family)(m.x @ m.b + m.u[m.g])
    return m({"g": g, "x": x, "y": OUTCOMES[family](rng, eta)})


def test_random_directions_recover_known_derivatives():
    rng, size = np.random.default_rng(0), 70
    rows = np.vstack([rng.normal(size=(300, size)) / 18, 0.7 * np.eye(size)])
    cubic, quartic = rng.normal(0.3, 0.3, len(rows)), -0.1

    def changes(steps):
        """Of a log density with the terms cubic * eta^3 / 6 + quartic * eta^4 / 24."""
        etas = steps @ rows.T
        return -(rows.T * (cubic * etas + quartic * etas**2 / 2)[:, None]) @ rows

    normals = rng.normal(size=(20_000, size))
    found = skew._along_random_directions(changes, normals, np.eye(size), rng)
    third = np.einsum("n,ni,nj,nk->ijk", cubic, rows, rows, rows, optimize=True)
    shift = np.einsum("jkk->j", third) / 2
    fourth = quartic * (rows.T * (rows**2).sum(axis=1)) @ rows
    widening = third @ shift + (np.tensordot(third, third, [(1, 2), (1, 2)]) + fourth) / 2
    np.testing.assert_allclose(found.shift, shift, atol=0.03)
    np.testing.assert_allclose(found.widening, widening, atol=0.02)
    skewness = 3 * (normals**2 * found.bends).mean(axis=0)
    assert skewness == pytest.approx(np.einsum("jjj->j", third), abs=0.04)


def test_the_skew_takes_fewer_passes_than_there_are_fixed_effects():
    fit = svi(wide("poisson_log", 100, 3000), draws=100)
    assert fit.info["last_step"] == "skew"
    assert fit.info["passes"] < 100


def test_one_round_of_importance_sampling_matches_nuts():
    model = wide("normal", 80, 1000)
    fit = svi(model)
    assert fit.info["last_step"] == "importance"
    assert fit.info["passes"] < 1200
    assert_agree(fit, nuts(model), ["b", "sd", "noise"], shift=0.08, ratio=0.08)
