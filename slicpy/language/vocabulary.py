"""The functions of `sl.` that build expressions and distributions."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from slicpy.arrays import FUNCTIONS, Array, as_array
from slicpy.arrays.opaque import opaque_call
from slicpy.arrays.scan import scan as array_scan
from slicpy.distributions import FAMILIES, Family
from slicpy.errors import TraceError, suggestion
from slicpy.model import distribution as nodes
from slicpy.model import expr
from slicpy.model.distribution import FACTOR, Distribution, FamilyCall
from slicpy.model.expr import Expr, Opaque, as_expr, call, caller
from slicpy.model.formula_laws import FormulaLaw, is_in_formula

F = TypeVar("F", bound=Callable[..., Any])

MODIFIERS = {"n": None, "lower": None, "upper": None, "ordered": False, "weights": None}


def constructor(family: Family) -> Callable[..., Distribution]:
    """The function, such as `sl.normal`, that users call to make a family's distributions."""
    op, names = FamilyCall(family.name, family.law, family), family.parameters  # type: ignore[arg-type]
    modifiers = {key: value for key, value in MODIFIERS.items() if key not in names}
    kinds = inspect.Parameter
    signature = inspect.Signature(
        [kinds(name, kinds.POSITIONAL_OR_KEYWORD) for name in names if name not in family.optional]
        + [kinds(name, kinds.POSITIONAL_OR_KEYWORD, default=None) for name in family.optional]
        + [kinds(key, kinds.KEYWORD_ONLY, default=value) for key, value in modifiers.items()]
    )

    def make(*args: Any, **kwargs: Any) -> Distribution:
        # Once a mixture has its own weights by position, the keyword is the rows' weights.
        by_row = {k: kwargs.pop(k) for k in names[: len(args)] if k == "weights" and k in kwargs}
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            allowed = signature.parameters
            hints = [suggestion(key, allowed) for key in kwargs if key not in allowed]
            message = f"{family.name}({', '.join(names)}): {error}. {''.join(hints[:1])}"
            raise TraceError(message.strip(), position=caller()) from None
        chosen = by_row | {
            k: v for k, v in given.items() if k in modifiers and v is not modifiers[k]
        }
        arguments = [given[name] for name in names if name in given]
        if is_in_formula([arguments, *chosen.values()]):
            return FormulaLaw(family, arguments, chosen)  # type: ignore[return-value]
        return nodes.distribution(op, arguments, chosen)

    make.__name__ = make.__qualname__ = family.name
    make.__doc__ = family.doc
    vars(make).update(__signature__=signature, family=family)
    return make


CONSTRUCTORS = {name: constructor(family) for name, family in FAMILIES.items()}


@functools.wraps(Family, updated=())
def distribution(*args: Any, **kwargs: Any) -> Callable[..., Distribution]:
    return constructor(Family(*args, **kwargs))


def factor(expression: Any) -> Distribution:
    """After a `~`, adds the sum of `expression` to the log density."""
    return nodes.distribution(FACTOR, [as_expr(expression)], {})


def levels(column: Any, *others: Any) -> Expr:
    """A size with labels: the column's distinct values, sorted, or a categorical's categories.

    Several columns, such as the home and the away team, share one set of labels.
    """
    if others:
        column = call(FUNCTIONS["concatenate"], [column, *others])
    return call(expr.LEVELS, column)


def per_level(column: Any, by: Any) -> Expr:
    """The one value that `column` has in each level of `by`."""
    return call(expr.PER_LEVEL, column, by)


def contrasts(column: Any, baseline: Any = None) -> Expr:
    """As `levels`, without the baseline, by default the first. Indexing by that label gives 0."""
    return call(expr.CONTRASTS, column, *([] if baseline is None else [baseline]))


def interaction(*columns: Any) -> Expr:
    """A column of labels such as "a:b", one for each combination of the columns' values."""
    return call(expr.INTERACTION, *columns)


def labels(names: Any) -> Expr:
    """A size with these labels, in this order."""
    return call(expr.LABELS, names)


def input(shape: Any = None, dtype: Any = None) -> Expr:
    """Declares an input, whose value is checked when bound. In a shape, None is any length."""
    return call(expr.INPUT, shape=shape, dtype=dtype)


def typed(expression: Any, shape: Any = None, dtype: Any = None) -> Expr:
    """The expression, checked to have this shape and dtype once data are bound."""
    return call(expr.TYPED, expression, shape=shape, dtype=dtype)


def _holds(kind: type, value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(_holds(kind, item) for item in value)
    return isinstance(value, kind)


def _traced(declared: F, computes: bool = False) -> F:
    """The function of the table that has this declaration's name."""
    function = FUNCTIONS[declared.__name__]

    @functools.wraps(declared)
    def apply(*args: Any, **kwargs: Any) -> Any:
        given = [*args, *kwargs.values()]
        if _holds(Array, given):  # inside a user's distribution
            return function.lower(*args, **kwargs)
        if computes and not _holds(Expr, given):
            return np.array(as_array(function.lower(*args, **kwargs)).value)[()]
        return call(function, *args, **kwargs)

    return cast(F, apply)


def _computed(declared: F) -> F:
    """As `_traced`, but plain numbers give plain numbers."""
    return _traced(declared, computes=True)


@_computed
def logsumexp(a: Any, axis: Any = None, keepdims: bool = False) -> Any:
    """`log(sum(exp(a)))`, without overflow."""


@_computed
def softmax(x: Any, axis: Any = -1) -> Any:
    """`exp(x)`, scaled to sum to 1 along an axis."""


@_computed
def log_softmax(x: Any, axis: Any = -1) -> Any:
    """`log(softmax(x))`, without overflow."""


@_computed
def log1mexp(x: Any) -> Any:
    """`log(1 - exp(x))` for `x <= 0`, accurate at both ends."""


@_computed
def softplus(x: Any) -> Any:
    """`log(1 + exp(x))`, without overflow."""


@_computed
def solve_triangular(a: Any, b: Any, lower: bool = True, *, trans: Any = 0) -> Any:
    """The `x` with `a @ x = b`, where only one triangle of `a` is read."""


@_computed
def take(a: Any, indices: Any, axis: int | None = None) -> Any:
    """As `np.take`, but `a` may be a plain array where `indices` are traced."""


@_traced
def array(a: Any, dtype: Any = None) -> Any:
    """A traced array, from a plain array or from nested lists that hold traced values."""


@_traced
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    """The identity matrix of a traced size."""


@_traced
def zeros(shape: Any, dtype: Any = float) -> Any:
    """Zeros of a traced shape."""


@_traced
def ones(shape: Any, dtype: Any = float) -> Any:
    """Ones of a traced shape."""


@_traced
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    """One value, repeated to a traced shape."""


@_traced
def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    """As `np.arange`, to a traced size. A single argument is the stop."""


@_traced
def segment_sum(values: Any, segments: Any, n: Any = None) -> Any:
    """Sums of `values` by segment: for each position below `n`, or else for each label."""


def _ones(arrays: list[Array]) -> list[np.ndarray]:
    return [np.ones(one.shape) for one in arrays]


def opaque(
    function: Callable[..., Any], vjp: Callable[..., Any] | None = None
) -> Callable[..., Any]:
    """Use any Python function in a model, without tracing it.

    Under the gradient it uses `vjp(cotangent, *args)`, or else central differences.
    """
    wrapped = Opaque(function, vjp)

    @functools.wraps(function)
    def apply(*args: Any, **kwargs: Any) -> Any:
        if _holds(Array, [*args, *kwargs.values()]):  # inside a user's distribution
            return opaque_call(function, vjp, args, kwargs, _ones)
        if not _holds(Expr, [*args, *kwargs.values()]):
            return function(*args, **kwargs)
        return call(expr.OPAQUE, wrapped, *args, **kwargs)

    vars(apply).update(opaque=wrapped)
    return apply


def scan(step: Callable[[Any, Any], tuple[Any, Any]], init: Any, xs: Any) -> tuple[Any, Any]:
    """A recurrence along the first axis of `xs`, compiled as a loop.

    `step(carry, x)` returns the next carry, and an output or None. The result is the last carry
    and the stacked outputs. The carry, `xs` and the output may each be a tuple or a dict of arrays.
    """
    starts, sequences = _parts(init), _parts(xs)
    output_form = None

    def flat_step(carries: list[Any], elements: list[Any]) -> tuple[list[Any], list[Any]]:
        nonlocal output_form
        result = step(_like(init, carries), _like(xs, elements))
        if not (isinstance(result, tuple) and len(result) == 2 and _form(result[0]) == _form(init)):
            message = "A step must return (carry, output or None), with a carry shaped like `init`."
            raise TraceError(message, position=caller())
        output_form = result[1]
        return _parts(result[0]), _parts(result[1])

    run = _scan_arrays if _holds(Array, [starts, sequences]) else _scan_expressions
    last, outputs = run(flat_step, starts, sequences)
    return _like(init, last), _like(output_form, outputs)


def _scan_expressions(step: Any, starts: list[Any], sequences: list[Any]) -> tuple[Any, Any]:
    carries, elements = ([Expr(expr.ARGUMENT, (), ()) for _ in p] for p in (starts, sequences))
    updates, outputs = (list(map(as_expr, part)) for part in step(carries, elements))
    body = call(expr.STEP, carries, elements, updates, outputs)
    loop = call(expr.SCAN, body, starts, sequences)
    results = [loop[number] for number in range(len(starts) + len(outputs))]
    return results[: len(starts)], results[len(starts) :]


def _scan_arrays(step: Any, starts: list[Any], sequences: list[Any]) -> tuple[Any, Any]:
    """Inside a user's distribution, values are arrays already."""

    def on_arrays(carries: list[Array], elements: list[Array]) -> tuple[list[Array], list[Array]]:
        updates, outputs = step(carries, elements)
        return list(map(as_array, updates)), list(map(as_array, outputs))

    return array_scan(on_arrays, list(map(as_array, starts)), list(map(as_array, sequences)))


def _form(tree: Any) -> Any:
    return _like(tree, [0] * len(_parts(tree)))


def _parts(tree: Any) -> list[Any]:
    if isinstance(tree, dict):
        return _parts(tuple(tree[key] for key in sorted(tree)))
    if isinstance(tree, tuple):
        return [part for item in tree for part in _parts(item)]
    return [] if tree is None else [tree]


def _like(tree: Any, parts: list[Any]) -> Any:
    remaining = iter(parts)

    def rebuilt(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: rebuilt(item[key]) for key in sorted(item)}
        if isinstance(item, tuple):
            return getattr(item, "_make", tuple)(map(rebuilt, item))
        return None if item is None else next(remaining)

    return rebuilt(tree)
