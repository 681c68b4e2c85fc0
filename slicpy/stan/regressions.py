"""Stan's GLM densities, for a predictor that has a matrix of data times its slopes."""

from __future__ import annotations

from functools import partial, reduce

from slicpy.arrays import arithmetic as ops
from slicpy.stan.code import Code, call
from slicpy.stan.elementwise import elementwise
from slicpy.stan.movement import broadcast
from slicpy.stan.values import Value, literal
from slicpy.stan.writer import Writer

# Each family's GLM density, and which of its arguments is the predictor.
GLMS = {
    "normal": ("normal_id_glm", 0),
    "bernoulli_logit": ("bernoulli_logit_glm", 0),
    "binomial_logit": ("binomial_logit_glm", 1),
    "poisson_log": ("poisson_log_glm", 0),
    "neg_binomial_2_log": ("neg_binomial_2_log_glm", 0),
    "ordered_logistic": ("ordered_logistic_glm", 0),
    "categorical_logit": ("categorical_logit_glm", 0),
}


def as_glm(w: Writer, family: str, y: Value, *args: Value) -> Code | None:
    """The right side of the `~`, if a GLM density fits."""
    if family not in GLMS or y.ndim != 1 or not y.known:
        return None
    name, place = GLMS[family]
    rank = 2 if family == "categorical_logit" else 1
    parts = _summands(args[place])
    product = next((part for part in parts if _is_product(w, part, y, rank)), None)
    if product is None:
        return None
    parts.remove(product)
    design, slopes = product.origin[1]
    design = w.store(design)
    intercept = reduce(partial(elementwise, w, ops.add), parts) if parts else literal(0.0)

    def by_row(value: Value) -> Value:
        return broadcast(w, value, y.shape) if value.shape else value

    if family == "ordered_logistic":  # Its cutpoints are its only intercepts.
        if parts or args[1].ndim != 1:
            return None
        arguments = [design, slopes, args[1]]
    elif family == "categorical_logit":
        if intercept.ndim > 1 or not w.sizes.same(args[0].shape[1], slopes.shape[1]):
            return None
        arguments = [design, broadcast(w, intercept, slopes.shape[1:]), slopes]
    else:
        before, after = map(by_row, args[:place]), map(by_row, args[place + 1 :])
        arguments = [*before, design, by_row(intercept), slopes, *after]
    return call(name, *map(w.whole, arguments))


def _summands(value: Value) -> list[Value]:
    name, operands = value.origin
    return [part for one in operands for part in _summands(one)] if name == "add" else [value]


def _is_product(w: Writer, part: Value, y: Value, rank: int) -> bool:
    if part.origin[0] != "matmul":
        return False
    design, slopes = part.origin[1]
    fits = design.known and design.ndim == 2 and slopes.ndim == rank
    return fits and w.sizes.same(design.shape[0], y.shape[0])
