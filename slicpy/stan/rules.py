"""The functions that are written as a Stan user would. All others take the general route.

A rule has its function's signature, after the translator. A call that does not fit it, or for
which it raises `NoRule`, takes the general route too.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from slicpy.arrays import arithmetic as ops
from slicpy.arrays.axes import normal_axes, normal_axis
from slicpy.arrays.composites.selecting import LONGEST_RANKED
from slicpy.arrays.elementwise import Elementwise
from slicpy.arrays.functions import ELEMENTWISE
from slicpy.stan import indexing, matrices, movement
from slicpy.stan.code import Code, Index, Kind, call, of_whole, single
from slicpy.stan.elementwise import by_name, cast, elementwise
from slicpy.stan.sizes import Whole, product
from slicpy.stan.values import Value, as_real, from_zero, literal, of_size

if TYPE_CHECKING:
    from slicpy.stan.expressions import Expressions

Rule = Callable[..., Any]
DTYPES = {"float": float, "int": int, "uint": int, "bool": bool}


class NoRule(Exception):
    pass


def _written(*args: Any) -> None:
    """Options must be written in the model, and not come from data."""
    for arg in args:
        if isinstance(arg, Value):
            raise NoRule
        if isinstance(arg, list | tuple):
            _written(*arg)


def _elementwise(op: Elementwise) -> Rule:
    return lambda t, *args: elementwise(t.w, op, *map(t.array, args))


def _stan(name: str) -> Rule:
    def rule(t: Expressions, x: Any) -> Value:
        return by_name(t.w, name, as_real(t.array(x)))

    return rule


def _array(t: Expressions, a: Any, dtype: str | None = None) -> Value:
    return t.array(a) if dtype is None else cast(t.w, t.array(a), DTYPES[dtype])


def _typed(t: Expressions, value: Any, shape: Any = None, dtype: str | None = None) -> Value:
    t.declare(t.array(value).shape, shape)
    return _array(t, value, dtype if dtype in DTYPES else None)


def _full(t: Expressions, shape: Any, fill_value: Any) -> Value:
    return movement.broadcast(t.w, t.array(fill_value), t.shape(shape))


def _like(fill: int) -> Rule:
    def rule(t: Expressions, a: Any, dtype: Any = None, *, shape: Any = None) -> Value:
        lengths = t.array(a).shape if shape is None else t.shape(shape)
        return movement.broadcast(t.w, literal(t.result.dtype(fill)), lengths)

    return rule


def _shape(t: Expressions, a: Any) -> tuple[Value, ...]:
    return tuple(map(of_size, t.array(a).shape))


def _size(t: Expressions, a: Any, axis: Any = None) -> Value:
    shape = t.array(a).shape
    return of_size(product(shape) if axis is None else shape[t.fixed(axis)])


def _eye(t: Expressions, n: Any) -> Value:
    length = t.size(n)
    code = call("identity_matrix", length, kind=Kind.MATRIX)
    return movement.expression(t.w, code, (length, length), [], "identity")


def _arange(t: Expressions, start: Any, stop: Any = None) -> Value:
    if t.result.dtype is float or not t.result.size:
        raise NoRule
    first, end = (Whole.of(0), t.size(start)) if stop is None else (t.size(start), t.size(stop))

    def at(index: Index) -> Code:
        return of_whole(first + single(index)[0] - 1)

    return Value((end - first,), int, at, True, 1, "sequence")


def _reshape(t: Expressions, a: Any, shape: Any) -> Value:
    x, lengths = t.array(a), list(t.shape(shape))
    for axis, length in enumerate(lengths):
        if t.w.sizes.value(length) == -1:
            own, others = list(x.shape), []
            for other in lengths[:axis] + lengths[axis + 1 :]:
                own.remove(other) if other in own else others.append(other)
            lengths[axis] = t.w.sizes.quotient(product(own), product(others))
    return movement.reshape(t.w, x, tuple(lengths))


def _transpose(t: Expressions, a: Any) -> Value:
    return movement.transpose(t.array(a), range(t.array(a).ndim)[::-1])


def _parts(t: Expressions, arrays: Any) -> list[Value]:
    if not isinstance(arrays, list | tuple):
        raise NoRule
    return [t.array(part) for part in arrays]


def _stack(t: Expressions, arrays: Any, axis: Any = 0) -> Value:
    return movement.stack(t.w, _parts(t, arrays), normal_axis(t.fixed(axis), t.result.ndim))


def _concatenate(t: Expressions, arrays: Any, axis: Any = 0) -> Value:
    parts = _parts(t, arrays)
    if axis is None or t.result.ndim == 1:
        parts, axis = [_reshape(t, part, -1) for part in parts], 0
    return movement.concatenate(t.w, parts, normal_axis(t.fixed(axis), t.result.ndim))


def _column_stack(t: Expressions, tup: Any) -> Value:
    parts = _parts(t, tup)
    if all(part.ndim == 1 for part in parts):
        return movement.stack(t.w, parts, 1)
    if not all(part.ndim for part in parts):
        raise NoRule
    columns = [movement.with_unit_axis(part, 1) if part.ndim == 1 else part for part in parts]
    return movement.concatenate(t.w, columns, 1)


def _along(t: Expressions, a: Any, axis: Any) -> tuple[Value, int]:
    x = _reshape(t, a, -1) if axis is None else t.array(a)
    return x, normal_axis(t.fixed(axis or 0), x.ndim)


def _flip(t: Expressions, m: Any, axis: Any = None) -> Value:
    _written(axis)
    x = t.array(m)
    for place in normal_axes(axis, x.ndim):
        x = movement.window(x, place, x.shape[place] - 1, x.shape[place], -1)
    return x


def _diff(t: Expressions, a: Any, *, axis: Any = -1) -> Value:
    x, axis = _along(t, a, axis)
    if not t.result.size:
        raise NoRule
    x = t.w.store(x) if x.cost else x
    pair = [movement.window(x, axis, Whole.of(skip), x.shape[axis] - 1) for skip in (1, 0)]
    return elementwise(t.w, ops.subtract, *pair)


def _vectorwise(function: str, default_axis: int | None) -> Rule:
    def rule(t: Expressions, a: Any, axis: Any = default_axis) -> Value:
        x, place = _along(t, a, axis)
        result = matrices.along(t.w, function, x, place)
        return movement.reshape(t.w, result, t.array(a).shape) if "softmax" in function else result

    return rule


def _reduction(reduce: Callable[[Expressions, Value, tuple[int, ...]], Value]) -> Rule:
    def rule(t: Expressions, a: Any, axis: Any = None, *, keepdims: Any = False) -> Value:
        _written(axis, keepdims)
        x = t.array(a)
        axes = normal_axes(axis, x.ndim)
        if not axes:
            raise NoRule
        result = reduce(t, x, axes)
        for place in axes if keepdims else ():
            result = movement.with_unit_axis(result, place)
        return result

    return rule


def _summary(function: str, keeps_ints: bool = False) -> Rule:
    return _reduction(
        lambda t, x, axes: matrices.reduced(t.w, function, x if keeps_ints else as_real(x), axes)
    )


def _range(t: Expressions, x: Value, axes: tuple[int, ...]) -> Value:
    ends = [matrices.reduced(t.w, end, x, axes) for end in ("max", "min")]
    return elementwise(t.w, ops.subtract, *ends)


def _spread(function: str) -> Rule:
    def rule(t: Expressions, a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = 0) -> Any:
        if ddof not in (0, 1):
            raise NoRule
        name = function if ddof else f"population_{function}"
        summary = _reduction(
            lambda t, x, axes: matrices.applied(t.w, name, matrices.axes_last(t.w, x, axes), 1, ())
        )
        return summary(t, a, axis, keepdims=keepdims)

    return rule


def _quantile(t: Expressions, a: Any, q: Any, axis: Any = None) -> Value:
    def reduce(t: Expressions, x: Value, axes: tuple[int, ...]) -> Value:
        shares = as_real(t.array(q))
        for _ in range(x.ndim - len(axes)):
            shares = movement.with_unit_axis(shares, shares.ndim)
        operands = [(as_real(matrices.axes_last(t.w, x, axes)), 1), (shares, 0)]
        return matrices.by_event(t.w, partial(call, "linear_quantile"), operands, (), "quantile")

    if t.array(a).known:
        raise NoRule
    return _reduction(reduce)(t, a, axis)


def _percentile(t: Expressions, a: Any, q: Any, axis: Any = None) -> Value:
    return _quantile(t, a, elementwise(t.w, ops.divide, t.array(q), literal(100)), axis)


def _searchsorted(t: Expressions, a: Any, v: Any, side: str = "left") -> Value:
    points = t.array(v)
    if points.known and t.array(a).known:
        raise NoRule
    precedes = ops.less if side == "left" else ops.less_equal
    passed = elementwise(t.w, precedes, t.array(a), movement.with_unit_axis(points, points.ndim))
    return matrices.reduced(t.w, "sum", passed, [points.ndim])


def _argsort(t: Expressions, a: Any) -> Value:
    """Stan's own is quicker for many reals, but its order of ties is not NumPy's."""
    x = t.array(a)
    if x.known:
        raise NoRule
    is_long = x.dtype is float and t.w.sizes.value(x.shape[-1]) > LONGEST_RANKED
    form = partial(call, "sort_indices_asc" if is_long else "stable_order", kind=Kind.INTS)
    return from_zero(matrices.by_event(t.w, form, [(as_real(x), 1)], x.shape[-1:], "order", int))


def _position_of(function: str) -> Rule:
    def rule(t: Expressions, a: Any, axis: Any = None) -> Value:
        x, place = _along(t, a, axis)
        last = [(as_real(movement.move_axis(x, place, x.ndim - 1)), 1)]
        form = partial(call, function, kind=Kind.INT)
        return from_zero(matrices.by_event(t.w, form, last, (), function, int))

    return rule


def _matmul(t: Expressions, a: Any, b: Any) -> Value:
    x, y = t.array(a), t.array(b)
    if not (x.ndim and y.ndim) or (t.node.op.name == "dot" and y.ndim > 2):
        raise NoRule
    return matrices.matmul(t.w, x, y)


def _solve_triangular(t: Expressions, a: Any, b: Any, lower: Any = True) -> Value:
    _written(lower)
    return matrices.solve(t.w, t.array(a), t.array(b), bool(lower))


def _square(t: Expressions, function: str, a: Any, rank: int) -> Value:
    x = t.array(a)
    if x.ndim < 2 or t.w.sizes.value(x.shape[-1]) != t.w.sizes.value(x.shape[-2]):
        raise NoRule
    t.w.sizes.unify(*x.shape[-2:])
    return matrices.applied(t.w, function, x, 2, x.shape[-1:] * rank)


def _of_matrix(function: str, rank: int) -> Rule:
    """For a function of a square matrix that NumPy applies to the first axes, not the last."""

    def rule(t: Expressions, a: Any) -> Value:
        if t.array(a).ndim != 2:
            raise NoRule
        return _square(t, function, a, rank)

    return rule


def _diag(t: Expressions, v: Any) -> Value:
    x = t.array(v)
    if x.ndim == 1:
        return matrices.applied(t.w, "diag_matrix", x, 1, x.shape * 2)
    return _square(t, "diagonal", x, 1)


RULES: dict[str, Rule] = {
    **{name: _elementwise(op) for name, op in ELEMENTWISE.items()},
    "logit": _stan("logit"),
    "log_expit": _stan("log_inv_logit"),
    "array": _array,
    "astype": _array,
    "typed": _typed,
    "input": lambda t, shape=None, dtype=None: (shape, dtype),
    "shape": _shape,
    "size": _size,
    "ndim": lambda t, a: literal(t.array(a).ndim),
    "zeros": lambda t, shape: _full(t, shape, 0.0),
    "ones": lambda t, shape: _full(t, shape, 1.0),
    "full": _full,
    "zeros_like": _like(0),
    "ones_like": _like(1),
    "broadcast_to": lambda t, array, shape: _full(t, shape, array),
    "eye": _eye,
    "arange": _arange,
    "reshape": _reshape,
    "ravel": lambda t, a: _reshape(t, a, -1),
    "transpose": _transpose,
    "flip": _flip,
    "stack": _stack,
    "concatenate": _concatenate,
    "append": lambda t, arr, values, axis=None: _concatenate(t, [arr, values], axis),
    "column_stack": _column_stack,
    "getitem": indexing.getitem,
    "take": indexing.take,
    "at": indexing.at,
    "segment_sum": indexing.segment_sum,
    "sum": _summary("sum", keeps_ints=True),
    "max": _summary("max", keeps_ints=True),
    "min": _summary("min", keeps_ints=True),
    "ptp": _reduction(_range),
    "prod": _summary("prod"),
    "mean": _summary("mean"),
    "logsumexp": _summary("log_sum_exp"),
    "var": _spread("variance"),
    "std": _spread("sd"),
    "median": lambda t, a, axis=None: _quantile(t, a, 0.5, axis),
    "quantile": _quantile,
    "percentile": _percentile,
    "diff": _diff,
    "cumsum": _vectorwise("cumulative_sum", None),
    "sort": _vectorwise("sort_asc", -1),
    "argsort": _argsort,
    "argmax": _position_of("which_max"),
    "argmin": _position_of("which_min"),
    "searchsorted": _searchsorted,
    "softmax": _vectorwise("softmax", -1),
    "log_softmax": _vectorwise("log_softmax", -1),
    "matmul": _matmul,
    "dot": _matmul,
    "cholesky": lambda t, a: matrices.cholesky(t.w, t.array(a)),
    "solve": lambda t, a, b: matrices.solve(t.w, t.array(a), t.array(b)),
    "solve_triangular": _solve_triangular,
    "inv": lambda t, a: _square(t, "inverse", a, 2),
    "trace": _of_matrix("trace", 0),
    "diagonal": _of_matrix("diagonal", 1),
    "diag": _diag,
}
