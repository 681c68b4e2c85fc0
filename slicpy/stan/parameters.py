"""The parameters block: a support as one of Stan's constrained types, or else as a transform."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from slicpy.arrays import Array
from slicpy.arrays.array import is_literal
from slicpy.distributions import Support
from slicpy.distributions import matrix_supports as matrices
from slicpy.distributions.supports import Interval
from slicpy.distributions.vector_supports import Increasing, Simplex, SumToZero, Vectors
from slicpy.model.expr import Expr
from slicpy.passes.activity import Activity
from slicpy.passes.sites import Site
from slicpy.stan import terms
from slicpy.stan.blocks import Blocks, Sampled
from slicpy.stan.code import Level, NeedsLoop, everything
from slicpy.stan.inputs import bounds_text
from slicpy.stan.lines import pruned
from slicpy.stan.movement import broadcast
from slicpy.stan.primitives import StandIns
from slicpy.stan.sizes import Shape, Whole
from slicpy.stan.symbols import comment, marks
from slicpy.stan.values import Value, Variable, as_real

MOST_INLINED = 20  # names that a bound may be followed through
TYPES = {
    Simplex: "simplex",
    SumToZero: "sum_to_zero_vector",
    matrices.Covariance: "cov_matrix",
    matrices.Correlation: "corr_matrix",
    matrices.CovarianceFactor: "cholesky_factor_cov",
    matrices.CorrelationFactor: "cholesky_factor_corr",
}


def declare(b: Blocks, site: Site) -> Value:
    name, w, support = site.name, b.w, site.law.support
    with b.scope():
        shape = b.written(site).shape()
    variable = w.variable(name, shape, float, name, rows=support.rank == 1)
    if line := _with_bounds_written_out(b, site, variable):
        b.parameters.append(f"{line};")
        b.sampled[name] = Sampled(variable.name, False)
        return variable.value(False, name)

    lengths = support.free_shape(site.shape)
    free_shape = shape if lengths == site.shape else tuple(map(Whole.of, lengths))
    free = w.variable(f"{name}_free", free_shape, float)
    b.parameters.append(f"{free.declaration()};  {comment(f'{name}, unconstrained')}")
    b.sampled[name] = Sampled(free.name, True)
    with b.scope() as scope:
        value = constrained(b, site, free.value(False, name), shape)[0]
        w.emit(w.assignment(variable, broadcast(w, value, shape)))
    b.report(b.transformed, [variable], scope)
    with b.in_model():
        terms.add_sum(w, constrained(b, site, free.value(False, name), shape)[1])
    return variable.value(False, name)


def constrained(b: Blocks, site: Site, free: Value, shape: Shape) -> list[Value]:
    """The value by slicpy's own transform, and the terms of its log Jacobian."""
    written = b.written(site)
    values = written.values
    parts = written.law.support.constrain(values.leaf(free), tuple(map(values.axis, shape)))
    return [values(part) for part in parts]


def _with_bounds_written_out(b: Blocks, site: Site, variable: Variable) -> str | None:
    """A bound must be one expression, and cannot read a transformed parameter."""
    for inlines in (False, True):
        with b.scope() as scope, _inlined(b, _transformed_sources(b, site) if inlines else {}):
            written = b.written(site)
            line = _declaration(variable, written.law.support, written.values)
        read = marks([line or ""])
        if not (read & b.transformed_marks or pruned(scope, read)):
            return line
    return None


def _transformed_sources(b: Blocks, site: Site) -> dict[str, Expr]:
    names = list(site.statement.reads)
    found: dict[str, Expr] = {}
    for name in names:
        value = b.program[name].value
        is_transformed = b.activity[name] is Activity.TRANSFORMED_PARAMETER
        if is_transformed and value is not None and len(found) < MOST_INLINED:
            found[name] = value
            names += [other for other in b.program[name].reads if other not in names]
    return {name: found[name] for name in b.named if name in found} if found else {}


@contextmanager
def _inlined(b: Blocks, expressions: dict[str, Expr]) -> Iterator[None]:
    stored = {name: b.named[name] for name in expressions}
    for name, expression in expressions.items():
        b.named[name] = b.t(expression)
    yield
    b.named.update(stored)


def _declaration(variable: Variable, support: Support, values: StandIns) -> str | None:
    """None if no type of Stan's has this support."""
    lower, upper = support.lower, support.upper
    if type(support) in TYPES:
        return variable.declaration(special=TYPES[type(support)])
    if isinstance(support, Increasing):
        if upper is not None or not (lower is None or is_literal(lower, 0)):
            return None
        return variable.declaration(special="ordered" if lower is None else "positive_ordered")
    if not isinstance(support, Interval | Vectors):
        return None
    try:
        limits = [None if one is None else _bound(variable, one, values) for one in (lower, upper)]
    except NeedsLoop:
        return None
    return variable.declaration(bounds_text(*limits))


def _bound(variable: Variable, bound: Array, values: StandIns) -> str:
    w, value = values.w, as_real(values(bound))
    if not value.shape:
        return value.at(()).within(Level.SUM)
    value = broadcast(w, value, variable.shape)
    if value.ndim <= 2 - variable.rows:
        return (
            (w.vectorised(value) if value.known else value)
            .full(everything(value.shape))
            .within(Level.SUM)
        )
    if not value.known:
        raise NeedsLoop
    return w.copy(value, "bound", variable.rows).variable.name  # type: ignore[union-attr]
