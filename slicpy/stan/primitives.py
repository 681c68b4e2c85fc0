"""The general route: run any function of the array graph on stand-ins, and write its primitives."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from typing import Any

from slicpy.arrays import Array, topological, variable
from slicpy.arrays.array import DATA, LITERAL, SIZE
from slicpy.arrays.axes import Axis, tag_of
from slicpy.arrays.elementwise import Elementwise
from slicpy.arrays.nodes import N
from slicpy.errors import ModelError
from slicpy.stan import matrices, movement
from slicpy.stan.code import of_whole, single
from slicpy.stan.elementwise import LAZY, cast, elementwise
from slicpy.stan.inputs import Inputs
from slicpy.stan.scans import scan
from slicpy.stan.sizes import ONE, Shape, Whole
from slicpy.stan.values import (
    FUNCTION,
    HEAVY,
    OPERATOR,
    Value,
    as_integer,
    from_one,
    literal,
    of_size,
)
from slicpy.stan.writer import Writer

COSTLIEST_INLINE, COSTLIEST_IN_BRANCH = 80, 160


def readers_of(roots: Iterable[N]) -> Counter[N]:
    return Counter(child for node in topological(roots) for child in node.inputs)


def translate(
    w: Writer,
    roots: Sequence[N],
    done: MutableMapping[N, Any],
    rule: Callable[[N, list[Any]], Any],
    readers: Counter[N],
    is_leaf: Callable[[N], bool] = lambda node: False,
    least_hoisted: int = OPERATOR,
) -> list[Any]:
    """Apply `rule(node, inputs)` upwards, and store what is shared, long or the same in all draws.

    What lies only in a branch of a selection stays there: Stan might reject it outside.
    """
    order = topological(roots, lambda node: node in done or is_leaf(node))
    certain = set(roots)
    for node in reversed(order):
        if node in certain:
            certain.update(node.inputs[: 1 if node.op.name in LAZY else None])
    for node in order:
        if node in done:
            continue
        children = () if is_leaf(node) else node.inputs
        if any(isinstance(done[child], Value) and not done[child].known for child in children):
            for child in [child for child in children if child in certain]:
                done[child] = beforehand(w, done[child], least_hoisted)
        result = rule(node, [done[child] for child in children])
        if isinstance(result, Value):
            is_shared = readers[node] > 1 and node in certain and result.cost > 1
            is_long = result.cost > (COSTLIEST_INLINE if node in certain else COSTLIEST_IN_BRANCH)
            result = w.store(result) if is_shared or is_long else result
        done[node] = result
    return [done[root] for root in roots]


def beforehand(w: Writer, value: Any, least: int = OPERATOR, hint: str | None = None) -> Any:
    """Work on data is done once, in transformed data."""
    if isinstance(value, Value) and value.known and value.cost >= (least if value.shape else HEAVY):
        return w.store(value, hint)
    return value


class StandIns:
    """Variables of the array graph that stand for values, with symbolic lengths as their tags.

    Attributes:
        is_rigid: Whether a length was met as a plain number, so that the sizes from which Python
            computed it must not change.
    """

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.w = inputs, inputs.w
        self.done: dict[Array, Any] = {}
        self.is_rigid = False
        self.constant: Callable[[Array], Value] = inputs.constant
        self._leaves: dict[Value, Array] = {}
        self._axes: dict[Whole, int] = {ONE: 1}

    def branch(self) -> StandIns:
        """The same stand-ins for an inner scope, whose variables end with it."""
        inner = copy.copy(self)
        inner.done, inner._leaves = dict(self.done), dict(self._leaves)
        return inner

    def axis(self, length: Whole) -> int:
        return self._axes.setdefault(length, Axis(self.w.sizes.value(length), length))

    def leaf(self, value: Value) -> Array:
        if value not in self._leaves:
            leaf = variable(value.hint, tuple(map(self.axis, value.shape)), value.dtype)
            self._leaves[value], self.done[leaf] = leaf, value
        return self._leaves[value]

    def length(self, length: int) -> Whole:
        if isinstance(tag := tag_of(length), Whole):
            return tag
        self.is_rigid |= length != 1
        return Whole.of(length)

    @property
    def has_fixed(self) -> bool:
        return self.is_rigid and any(length.constant is None for length in self._axes)

    def shape(self, lengths: Sequence[int]) -> Shape:
        return tuple(map(self.length, lengths))

    def __call__(self, array: Array) -> Value:
        (result,) = self.values([array])
        if self.is_rigid:
            passed_on = [tag_of(length) for length in array.shape]
            for length in self._axes:
                if length not in passed_on:
                    self.w.sizes.fix(length)
        return result

    def values(self, arrays: Sequence[Array]) -> list[Value]:
        """Tests on data, which formulas are full of, read better where they are used."""
        readers, least = readers_of(arrays), 2 * FUNCTION
        return translate(self.w, arrays, self.done, self._node, readers, _is_constant, least)

    def _node(self, node: Array, operands: list[Any]) -> Any:
        if node.op is LITERAL:
            return literal(node.attrs[0])
        if node.op is SIZE:
            return of_size(self.length(node.attrs[0]))
        if _is_constant(node):
            self.is_rigid |= node.ndim > 0 or bool(node.inputs)
            for length in self.shape(node.shape):
                self.w.sizes.fix(length)
            return self.constant(node)
        if isinstance(node.op, Elementwise):
            return elementwise(self.w, node.op, *operands)
        if node.op.name == "callback":
            raise ModelError(
                f"{node.attrs[0].name} is computed by Python, and here it depends on random "
                "variables, so Stan cannot run it. Write it with functions that can be traced."
            )
        return PRIMITIVES[node.op.name](self, node, *operands)


def _is_constant(node: Array) -> bool:
    """Whether it is best given as numbers. Arithmetic on sizes is not, as they may change."""
    return node.op is DATA or (node.known and node.op.name in ("callback", "item"))


def _window(s: StandIns, node: Array, x: Value) -> Value:
    axis, places = node.attrs
    s.w.sizes.fix(x.shape[axis])
    s.is_rigid = True
    return movement.window(x, axis, Whole.of(places.start), s.length(len(places)), places.step)


def _pad(s: StandIns, node: Array, x: Value) -> Value:
    axis, places, length = node.attrs
    first, step = Whole.of(places.start + 1), places.step
    positions = Value(
        (s.length(len(places)),),
        int,
        lambda index: of_whole(first + (single(index)[0] - 1) * step),
        True,
    )
    return cast(s.w, movement.scatter_add(s.w, x, positions, axis, s.length(length)), x.dtype)


def _take(s: StandIns, node: Array, x: Value, index: Value) -> Value:
    (axis,) = node.attrs
    return movement.gather(s.w, x, axis, [from_one(index, x.shape[axis])])


def _scatter_add(s: StandIns, node: Array, x: Value, index: Value) -> Value:
    axis, length = node.attrs[0], s.length(node.attrs[1])
    return _as_typed(movement.scatter_add(s.w, x, from_one(index, length), axis, length), node)


def _as_typed(value: Value, node: Array) -> Value:
    return value if node.dtype is float else as_integer(value)


def _running_sum(s: StandIns, node: Array, x: Value) -> Value:
    axis, backwards = node.attrs

    def facing(value: Value) -> Value:
        length = x.shape[axis]
        return movement.window(value, axis, length - 1, length, -1) if backwards else value

    return _as_typed(facing(matrices.along(s.w, "cumulative_sum", facing(x), axis)), node)


def _scan(s: StandIns, node: Array, *operands: Value) -> list[Value]:
    body, backwards = node.attrs
    starts, sequences, constants = body.split(operands)
    constants = [s.w.store(value) if value.cost else value for value in constants]

    def step(carries: list[Value], elements: list[Value]) -> tuple[list[Value], list[Value]]:
        outer, s.done = s.done, dict(zip(body.leaves, [*carries, *elements, *constants]))
        results, s.done = s.values(body.roots), outer
        return results[: len(carries)], [*carries, *results[len(carries) :]]

    known = all(operand.known for operand in operands)
    last, records = scan(s.w, step, starts, sequences, body.carries, known, backwards)
    return [*last, *records]


PRIMITIVES: dict[str, Any] = {
    "broadcast": lambda s, node, x: movement.broadcast(s.w, x, s.shape(node.shape)),
    "reshape": lambda s, node, x: movement.reshape(s.w, x, s.shape(node.shape)),
    "transpose": lambda s, node, x: movement.transpose(x, *node.attrs),
    "window": _window,
    "pad": _pad,
    "concatenate": lambda s, node, *parts: movement.concatenate(s.w, parts, *node.attrs),
    "take": _take,
    "scatter_add": _scatter_add,
    "sum": lambda s, node, x: matrices.reduced(s.w, "sum", x, *node.attrs),
    "max": lambda s, node, x: matrices.reduced(s.w, "max", x, *node.attrs),
    "running_sum": _running_sum,
    "matmul": lambda s, node, a, b: matrices.matmul(s.w, a, b),
    "cholesky": lambda s, node, a: matrices.cholesky(s.w, a),
    "solve": lambda s, node, a, b: matrices.solve(s.w, a, b),
    "solve_triangular": lambda s, node, a, b: matrices.solve(s.w, a, b, *node.attrs),
    "log_abs_det": lambda s, node, a: matrices.applied(s.w, "log_determinant", a, 2, ()),
    "scan": _scan,
    "item": lambda s, node, results: results[node.attrs[0]],
    "stan_call": lambda s, node, *operands: node.attrs[0].value(s.w, *operands),
}
