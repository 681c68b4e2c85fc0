"""One expression at a time: its operands, its lowering on other values, and its index."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from slicpy.arrays import Array, data, topological
from slicpy.arrays.array import SIZE
from slicpy.arrays.axes import levels_of, normal_axis
from slicpy.arrays.indexing import expanded_key, is_index, static
from slicpy.model.expr import ARGUMENT, SCAN, STEP, Expr
from slicpy.passes.labels import Coded, as_column
from slicpy.passes.lowering import Lowering, SizedLaw

LOOKUPS = ("getitem", "take", "at")
FILLED = ("zeros", "ones")


def operands(expr: Expr) -> list[Expr]:
    """Its inputs. For a scan, also all that its step reads from outside."""
    if expr.op is not SCAN:
        return list(expr.inputs)
    inside: set[Expr] = set()
    found = [child for child in expr.inputs if child.op is not STEP]
    for node in topological(child for child in expr.inputs if child.op is STEP):
        if node.op is ARGUMENT or any(child in inside for child in node.inputs):
            inside.add(node)
            found += node.inputs
    return [node for node in dict.fromkeys(found) if node not in inside]


def pending(
    roots: Iterable[Expr],
    done: Mapping[Expr, Any],
    children: Callable[[Expr], list[Expr]] = operands,
) -> list[Expr]:
    """The expressions under `roots` that are not done, operands first."""
    order: dict[Expr, None] = {}
    stack = [(root, False) for root in roots]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            order[node] = None
        elif node not in done and node not in order:
            stack.append((node, True))
            stack += [(child, False) for child in reversed(children(node))]
    return list(order)


def lowered_on(lowering: Lowering, expr: Expr, values: Mapping[Expr, Any]) -> Any:
    """The expression, with these values for its operands."""
    lowering.lowered = dict(values)
    return lowering(expr)


def arrays_in(value: Any) -> Iterator[Array]:
    if isinstance(value, Array):
        yield value
    elif isinstance(value, Coded):
        yield value.codes
    elif isinstance(value, SizedLaw):
        yield from (operand.array for operand in value.law.operands())
    elif isinstance(value, tuple):
        for item in value:
            yield from arrays_in(item)


def mapped(function: Callable[..., Array], value: Any, *others: Any) -> Any:
    """Apply a function to each array of a lowered value, and to its partners in `others`."""
    if isinstance(value, tuple):
        return tuple(mapped(function, *parts) for parts in zip(value, *others))
    if isinstance(value, Coded):
        return replace(value, codes=mapped(function, value.codes, *others))
    if isinstance(value, Array):
        return function(value, *(next(arrays_in(other), value) for other in others))
    return value


def axes_of(value: Any) -> list[int]:
    return [length for array in arrays_in(value) for length in array.shape]


def is_size(value: Any) -> bool:
    """Whether this is a length, or a shape."""
    if isinstance(value, tuple):
        return all(map(is_size, value))
    return isinstance(value, Array) and value.op is SIZE


def is_lookup(expr: Expr, values: Mapping[Expr, Any]) -> bool:
    return expr.op.name in LOOKUPS and not isinstance(values.get(expr.inputs[0]), tuple)


def lookup(expr: Expr, values: Mapping[Expr, Any]) -> tuple[Array | Coded, list[Any]] | None:
    """The indexed array, and an entry for each axis: a slice, an index, or None for a new axis.

    The result is None for a Boolean mask, or an index into the flattened array.
    """
    args, kwargs = expr.arguments([values[child] for child in expr.inputs])
    x, key = as_column(args[0]), args[1] if len(args) > 1 else kwargs["indices"]
    if expr.op.name == "take":
        axis = static(args[2] if len(args) > 2 else kwargs.get("axis"))
        if axis is None and len(x.shape) != 1:
            return None
        key = (*[slice(None)] * normal_axis(axis or 0, len(x.shape)), key)
    elif expr.op.name == "at":
        axis = next(axis for axis, length in enumerate(x.shape) if levels_of(length))
        key = (
            *[slice(None)] * axis,
            key if isinstance(key, Array | Coded | str | list) else data(key),
        )
    items = list(key) if isinstance(key, tuple) else [key]
    held = {}  # Stand-ins keep labels from being read as positions or masks.
    for place, item in enumerate(items):
        if is_index(item):
            items[place] = data(0)
            held[items[place]] = as_column(item)
    expanded = expanded_key(tuple(items), len(x.shape))
    entries = [held[entry] if isinstance(entry, Array) else entry for entry in expanded]
    for length, entry in zip(x.shape, [entry for entry in entries if entry is not None]):
        if isinstance(entry, Array) and entry.dtype is bool and not levels_of(length):
            return None
    return x, entries
