"""The Gauss-Hermite rule by which a cluster's own parameters are integrated out.

For a log integrand f with its mode at m and the negative Hessian R R' there,

    log of the integral of exp(f) = logsumexp(log_weights + f(m + R^-T nodes)) - log det R.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

MOST_NODES = 100_000
_ORDERS = (3, 4, 5, 7, 10, 15, 23, 35, 53, 81, 123, 185, 279)
_SMALL_RULE = 125


class Rule(NamedTuple):
    nodes: np.ndarray
    """One a row, those nearest the centre first."""
    log_weights: np.ndarray


@functools.lru_cache(32)
def gauss_hermite(order: int, dimension: int) -> Rule:
    """The product rule with `order` nodes along each axis."""
    points, weights = hermegauss(order)
    log_weights = np.log(weights) + points**2 / 2
    grid = np.indices((order,) * dimension).reshape(dimension, -1).T
    grid = grid[np.argsort((points[grid] ** 2).sum(axis=1), kind="stable")]
    return Rule(points[grid], log_weights[grid].sum(axis=1))


def orders(dimension: int) -> list[int]:
    """The orders to try in turn, until two neighbours agree."""
    first = 5 if math.pow(5, dimension) <= _SMALL_RULE else 3
    return [order for order in _ORDERS if first <= order and order**dimension <= MOST_NODES]
