"""Fits with chosen draws, so that predictions have exact answers."""

import numpy as np

import slicpy as sl
from slicpy.language.model import program_of
from slicpy.passes.resolve import resolve


def fixed_fit(model, draws=4000, **values):
    """Each parameter has its given value in every draw, or else 1."""
    resolved = resolve(program_of(model))
    stored = {
        site.name: np.broadcast_to(
            np.asarray(values.get(site.name, 1), float), (draws, *site.shape)
        )
        for site in resolved.parameters
    }
    assert values.keys() <= stored.keys()
    return sl.Fit(resolved, stored, (1, draws), np.random.SeedSequence(0))


def moments(draws):
    return draws.mean(axis=(0, 1)), draws.std(axis=(0, 1))
