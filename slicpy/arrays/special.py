"""Special functions, one record each."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special

from slicpy.arrays.arithmetic import exp, sign, where
from slicpy.arrays.array import Array
from slicpy.arrays.elementwise import Elementwise
from slicpy.errors import ModelError
from slicpy.native import elementary, tails
from slicpy.native import special as native
from slicpy.native.ufunc import as_numpy

TWO_OVER_ROOT_PI = 2 / math.sqrt(math.pi)
ROOT_TWO_PI = math.sqrt(2 * math.pi)
FAR_TAIL = 100.0  # beyond it, two closed forms cancel and their asymptotic series are exact


def _special(name: str, *partials: Callable[..., Any], stan: str | None = None) -> Elementwise:
    llvm = getattr(native, name)
    function = getattr(scipy.special, name, None) or as_numpy(llvm)
    return Elementwise(name, function, llvm, *partials, stan=stan)


def _logarithm(base: int) -> Elementwise:
    name, unit = f"log{base}", math.log(base)
    return Elementwise(
        name,
        getattr(np, name),
        lambda x: elementary.log(x) * (1 / unit),
        lambda y, x: 1 / (unit * x),
        stan=name,
    )


def _last_derivative(name: str) -> Callable[..., Any]:
    def refuse(*_: Array) -> Array:
        raise ModelError(f"{name} cannot be differentiated this many times.")

    return refuse


def _tail(tail: tails.Tail) -> Elementwise:
    def partial(index: int) -> Callable[..., Array]:
        form, refusals = tail.partial(index), [_last_derivative(tail.name)] * tail.arity
        op = Elementwise(f"{tail.name}_by_{index}", form.numpy, form.llvm, *refusals)
        return lambda y, *args: op(*args)

    return Elementwise(tail.name, tail.numpy, tail.llvm, *map(partial, range(tail.arity)))


def _erfcx_slope(y: Array, x: Array) -> Array:
    t = 0.5 / x**2
    series = -TWO_OVER_ROOT_PI * t * (1 - t * (3 - t * (15 - 105 * t)))
    return where(x > FAR_TAIL, series, 2 * x * y - TWO_OVER_ROOT_PI)


def _inverse_mills_slope(y: Array, x: Array) -> Array:
    t = 1 / x**2
    series = t * (1 - t * (6 - 50 * t)) - 1
    return where(x < -FAR_TAIL, series, -y * (x + y))


gammaln = _special("gammaln", lambda y, x: digamma(x), stan="lgamma")
digamma: Elementwise = _special("digamma", lambda y, x: trigamma(x), stan="digamma")
trigamma: Elementwise = _special("trigamma", lambda y, x: tetragamma(x), stan="trigamma")
tetragamma: Elementwise = _special("tetragamma", _last_derivative("gammaln"))
# gammaln(x + n) - gammaln(x) and its slope in x, without cancellation at large x.
log_rising = _special(
    "log_rising",
    lambda y, x, n: digamma_difference(x, n),
    lambda y, x, n: digamma(x + n),
    stan="log_rising_factorial",
)
digamma_difference: Elementwise = _special(
    "digamma_difference",
    lambda y, x, n: trigamma(x + n) - trigamma(x),
    lambda y, x, n: trigamma(x + n),
)
erf = _special("erf", lambda y, x: TWO_OVER_ROOT_PI * exp(-x * x), stan="erf")
erfc = _special("erfc", lambda y, x: -TWO_OVER_ROOT_PI * exp(-x * x), stan="erfc")
erfcx = _special("erfcx", _erfcx_slope)
ndtr = _special("ndtr", lambda y, x: exp(-0.5 * x**2) / ROOT_TWO_PI, stan="Phi")
log_ndtr = _special("log_ndtr", lambda y, x: inverse_mills(x))
inverse_mills: Elementwise = _special("inverse_mills", _inverse_mills_slope)
ndtri = _special("ndtri", lambda y, x: ROOT_TWO_PI * exp(0.5 * y**2), stan="inv_Phi")
i0e: Elementwise = _special("i0e", lambda y, x: i1e(x) - sign(x) * y)
i1e: Elementwise = _special("i1e", lambda y, x: where(x == 0, 0.5, i0e(x) - y * (1 / x + sign(x))))
erfinv = _special("erfinv", lambda y, x: exp(y**2) / TWO_OVER_ROOT_PI)
erfcinv = _special("erfcinv", lambda y, x: -exp(y**2) / TWO_OVER_ROOT_PI, stan="inv_erfc")
# On data these are NumPy's own, which are exact at whole powers.
log2, log10 = _logarithm(2), _logarithm(10)
exp2 = Elementwise(
    "exp2", np.exp2, lambda x: x.code.by_lane("exp2", x), lambda y, x: math.log(2) * y, stan="exp2"
)
cbrt = Elementwise(
    "cbrt",
    np.cbrt,
    lambda x: x.code.by_lane("cbrt", x),
    lambda y, x: where(y == 0, 0.0, 1 / (3 * y**2)),
    stan="cbrt",
)
hypot = Elementwise(
    "hypot",
    np.hypot,
    lambda a, b: a.code.by_lane("hypot", a, b),
    lambda y, a, b: where(y == 0, 0.0, a / y),
    lambda y, a, b: where(y == 0, 0.0, b / y),
    stan="hypot",
)

log_gammainc = _tail(tails.log_gammainc)
log_gammaincc = _tail(tails.log_gammaincc)
log_betainc = _tail(tails.log_betainc)
log_beta_binomial_cdf = _tail(tails.log_beta_binomial_cdf)
log_skew_normal_cdf = _tail(tails.log_skew_normal_cdf)
log_von_mises_cdf = _tail(tails.log_von_mises_cdf)
