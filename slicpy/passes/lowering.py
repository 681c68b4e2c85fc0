"""Turns expressions into arrays, once the names that they mention have arrays."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass, replace
from string import digits
from typing import Any

import numpy as np

from slicpy.arrays import Array, as_array, cast, data, size, topological
from slicpy.arrays.axes import Shape, broadcasts_to, levels_of, normal_axis
from slicpy.arrays.composites import as_shape
from slicpy.arrays.composites.shapes import arange
from slicpy.arrays.indexing import static
from slicpy.arrays.opaque import opaque_call
from slicpy.arrays.scan import scan, scan_length
from slicpy.distributions.law import Law, Requirement
from slicpy.errors import ModelError, blame, first_fault, listing
from slicpy.model.distribution import FACTOR, FamilyCall
from slicpy.model.expr import CONSTANT, LAW_METHODS, REFERENCE, STEP, Expr, Opaque
from slicpy.passes.labels import (
    MOVE_LABELS,
    Coded,
    Labeller,
    as_column,
    check_contraction,
    check_labels,
    labels,
    lacks_baseline,
    name_of,
    ranks,
    with_baselines,
)

Scope = MutableMapping[Expr, Any]
ORDERINGS = ("less", "less_equal", "greater", "greater_equal")
MAY_OVERFLOW = ("multiply", "square", "power", "outer", "prod", "cumprod")


@dataclass(frozen=True, eq=False)
class SizedLaw:
    """A lowered distribution, with the modifiers that belong to its statement."""

    law: Law
    n: Shape | None
    weights: Array | None


class Lowering:
    """An expression becomes an `Array`, `Coded` labels, a `SizedLaw`, or a tuple of sizes.

    Args:
        named: The lowered value of a name.
        example: Valid values for arrays that depend on random variables.
    """

    def __init__(
        self, named: Callable[[str], Any], example: Callable[[Sequence[Array]], list[np.ndarray]]
    ) -> None:
        self.named, self.example = named, example
        self.labeller = labeller = Labeller()
        self.lowered: dict[Expr, Any] = {}
        self._rules: dict[str, Callable[..., Any]] = {
            "levels": labeller.levels,
            "per_level": labeller.per_level,
            "at": labeller.at,
            "contrasts": labeller.contrasts,
            "interaction": labeller.interaction,
            "labels": labels,
            "getitem": self._getitem,
            "take": self._take,
            "scan": self._scan,
            "opaque": self._opaque,
            "input": lambda shape=None, dtype=None: (shape, dtype),
            "typed": checked_type,
        }

    def __call__(self, expression: Expr) -> Any:
        return self._lower([expression], self.lowered)[0]

    def _lower(self, roots: Sequence[Expr], scope: Scope) -> list[Any]:
        for node in topological(roots, lambda n: n in scope or n.op is STEP):
            if node not in scope:
                scope[node] = self.lower_node(node, scope)
        return [scope[root] for root in roots]

    def lower_node(self, node: Expr, scope: Scope) -> Any:
        """One node, whose inputs are in `scope`."""
        if node.op is REFERENCE:
            return self.named(node.attrs[0])
        if node.op is CONSTANT:
            return _constant(*node.attrs)
        if node.op is STEP:
            return self._step(node, scope)
        args, kwargs = node.arguments([scope[child] for child in node.inputs])
        try:
            return self._call(node.op, args, kwargs)
        except ModelError:
            raise
        except (TypeError, ValueError, IndexError) as error:
            if node.op.name in ("opaque", "scan"):  # The user's own code may have raised it.
                raise
            raise ModelError(f"{node.op.name} cannot take these arguments: {error}") from error

    def _call(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if isinstance(op, FamilyCall):
            return _law(op, args, kwargs)
        if op is FACTOR:
            return cast(numbers(args[0]), float)
        if op in LAW_METHODS.values():
            return _law_method(op.name, args[0].law, args[1])
        if op.name in self._rules:
            return self._rules[op.name](*args, **kwargs)
        leaves = list(_leaves([args, list(kwargs.values())]))
        if op.name in ("equal", "not_equal", "isin") and any(
            isinstance(leaf, Coded | str) for leaf in leaves
        ):
            same = (self.labeller.isin if op.name == "isin" else self.labeller.equal)(*args)
            return ~same if op.name == "not_equal" else same
        if op.name in ORDERINGS and any(isinstance(leaf, Coded) for leaf in leaves):
            return op.lower(*ranks(*map(self.labeller.coded, args)))
        if op.name == "array" and leaves and all(isinstance(x, Coded | str) for x in leaves):
            return as_column(args[0])
        if op.name in MOVE_LABELS and any(isinstance(leaf, Coded) for leaf in leaves):
            return self.labeller.moved(op.lower, args, kwargs, *MOVE_LABELS[op.name])
        if op.name in ("shape", "size", "ndim") and isinstance(args[0], Coded):
            return op.lower(args[0].codes)
        if op.name == "segment_sum":
            return op.lower(*self._segments(*args, **kwargs))
        shapes = [numbers(leaf).shape for leaf in leaves if isinstance(leaf, Array | Coded)]
        if op.broadcasts or op.name in ("stack", "array", "column_stack", "select"):
            check_labels(shapes + [(len(arg),) for arg in args if op.broadcasts and _is_list(arg)])
        elif op.name in ("matmul", "dot") and len(shapes) == 2 and all(shapes):
            check_contraction(shapes[0][-1], shapes[1][-2:][0])
        elif op.name in ("inner", "vdot", "vecdot") and len(shapes) == 2 and all(shapes):
            check_contraction(shapes[0][-1], shapes[1][-1])
        elif op.name == "average" and len(shapes) == 2 and shapes[0] == shapes[1]:
            check_labels(shapes)
        if op.name == "logical_not" and (x := as_array(args[0])).dtype is float and not x.known:
            raise ModelError("~ goes before a distribution or a condition, not a value. Drop it.")
        return _without_overflow(op, args, kwargs)

    def _getitem(self, x: Any, key: Any) -> Any:
        if not isinstance(x, tuple):
            return self.labeller.getitem(x, key)
        if isinstance(key, slice):
            return x[slice(*static([key.start, key.stop, key.step]))]
        if not -len(x) <= static(key) < len(x):
            raise ModelError(f"there is no axis {static(key)} in an array with {len(x)} axes.")
        return x[static(key)]

    def _take(self, a: Any, indices: Any, axis: Any = None) -> Any:
        a = as_column(a)
        if axis is None:
            a, axis = a if len(a.shape) == 1 else numbers(a).ravel(), 0
        if isinstance(indices, Array) and indices.dtype is bool and not levels_of(a.shape[axis]):
            indices = cast(indices, int)  # positions, not a mask
        before = (slice(None),) * normal_axis(axis, len(a.shape))
        return self.labeller.getitem(a, (*before, indices))

    def _segments(self, values: Any, segments: Any, n: Any = None) -> tuple[Any, Any, int]:
        length = self.labeller.axis(segments) if n is None else static(n)
        levels = levels_of(length)
        index = self.labeller.positions(segments, levels) if levels else numbers(segments)
        return numbers(values), index, length

    def _step(self, step: Expr, scope: Scope) -> Callable[..., Any]:
        carries, elements, updates, outputs = step.arguments()[0]

        def run(carried: list[Array], current: list[Array]) -> tuple[list[Array], list[Array]]:
            inner = ChainMap(dict(zip([*carries, *elements], [*carried, *current])), scope)
            results = [numbers(result) for result in self._lower([*updates, *outputs], inner)]
            return results[: len(updates)], results[len(updates) :]

        return run

    def _scan(self, step: Any, starts: list[Any], sequences: list[Any]) -> tuple[Array, ...]:
        """A step counter runs alongside, by which an element that is a label finds its position."""
        columns = list(map(as_column, sequences))
        arrays = [one.codes if isinstance(one, Coded) else one for one in columns]
        counter = arange(size(scan_length(arrays)))

        def run(carried: list[Array], current: list[Array]) -> Any:
            elements = [
                replace(column, codes=now) if isinstance(column, Coded) else now
                for column, now in zip(columns, current)
            ]
            for element, column in zip(elements, columns):
                self.labeller.in_steps[element] = column, current[-1]
            return step(carried, elements)

        last, outputs = scan(run, list(map(numbers, starts)), [*arrays, counter])
        return (*last, *outputs)

    def _opaque(self, wrapped: Opaque, /, *args: Any, **kwargs: Any) -> Array:
        def plain(arg: Any) -> Any:
            if isinstance(arg, Coded):
                return arg.categories[arg.codes.value]
            is_traced = _is_list(arg) and any(isinstance(x, Array) for x in _leaves(arg))
            return as_array(arg) if is_traced else arg

        named = {key: plain(value) for key, value in kwargs.items()}
        return opaque_call(
            wrapped.function, wrapped.vjp, tuple(map(plain, args)), named, self.example
        )


def _without_overflow(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A product of whole data that passes 64 bits, as a population squared may, is a float."""
    result = op.lower(*args, **kwargs)
    if op.name in MAY_OVERFLOW and args and result.dtype is int and result.known:
        wide = op.lower(cast(as_array(args[0]), float), *args[1:], **kwargs)
        return wide if (np.abs(wide.value) >= 2.0**63).any() else result
    return result


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _leaves(nested: Any) -> Iterator[Any]:
    for item in nested:
        if _is_list(item):
            yield from _leaves(item)
        else:
            yield item


def numbers(value: Any) -> Array:
    if isinstance(value, Coded):
        column = f"m.{value.name or 'column'}"
        raise ModelError(
            f"{name_of(value)} holds labels ({listing(value.categories, 4)}), not numbers. Convert "
            f"it to numbers, compare it ({column} == label), or index with it an array of "
            f"n=sl.levels({column})."
        )
    return as_array(value)


def _constant(value: np.ndarray, position: Any) -> Array | Coded:
    if value.dtype.kind == "f" and np.isnan(value).any():
        with blame(None, position):
            raise ModelError(f"An array in the block {first_fault(np.isnan(value), value)}.")
    return data(value) if value.dtype.kind in "fiub" else as_column(value)


def _law(op: FamilyCall, args: tuple[Any, ...], modifiers: dict[str, Any]) -> SizedLaw:
    def plain(arg: Any) -> Any:
        if isinstance(arg, SizedLaw):
            if arg.n is not None or arg.weights is not None:
                raise ModelError(f"put n= and weights= on {op.name}, not on what is inside it.")
            return arg.law
        if isinstance(arg, Coded):
            return numbers(arg)
        return list(map(plain, arg)) if _is_list(arg) else arg

    options = {key: plain(value) for key, value in modifiers.items()}
    n, weights = options.pop("n", None), options.pop("weights", None)
    if args and lacks_baseline(op.name, logits := args[0]):
        args = (with_baselines(logits, [*[...] * (logits.ndim - 1), logits]), *args[1:])
    law = op.family.law(*map(plain, args), **options)
    if not law.event_shape and law.categories is None and op.name != "mixture":
        check_labels([arg.shape for arg in (*args, *options.values()) if isinstance(arg, Array)])
    enforce(law.requirements(), f"{op.name}'s ")
    shape = None if n is None else as_shape(n)
    if shape and min(shape) < 0:
        raise ModelError(f"n is {shape}, but a size cannot be negative.")
    return SizedLaw(law, shape, None if weights is None else cast(as_array(weights), float))


def enforce(requirements: Sequence[Requirement], owner: str = "") -> None:
    """Raise for the first condition on data that fails."""
    for subject, wanted, holds, shown in requirements:
        if holds.known and not holds.value.all():
            fault = first_fault(~holds.value, shown.value) if shown.known else "is not valid"
            source = f" ({name_of(shown)})" if owner and name_of(shown) != "the column" else ""
            raise ModelError(f"{owner}{subject}{source} {fault}, but it must be {wanted}.")


def _law_method(method: str, law: Law, value: Any) -> Array:
    x = numbers(value)
    check_labels([x.shape, law.batch_shape + law.event_shape])
    result = law.guarded_logpdf(x) if method == "logpdf" else getattr(law, method)(x)
    for _, _, holds, _ in law.requirements():
        if not (holds.known and holds.value.all()):
            while holds.ndim > result.ndim:
                holds = holds.all(-1)
            fits = broadcasts_to(holds.shape, result.shape)
            result = np.where(holds if fits else holds.all(-1), result, -np.inf)
    return result


def _is_open(shape: Any) -> bool:
    return _is_list(shape) and len(shape) > 0 and shape[-1] is ...


def declared_shape(shape: Any) -> tuple[int | None, ...]:
    shape = shape[:-1] if _is_open(shape) else shape
    return tuple(static(shape)) if _is_list(shape) else as_shape(shape)


def checked_type(value: Any, shape: Any = None, dtype: str | None = None) -> Any:
    """`sl.typed`. In a shape, None stands for any length, and a last `...` for any more axes."""
    value = as_column(value)
    if _is_open(shape):
        shape = (*shape[:-1], *value.shape[len(shape) - 1 :])
    if shape is not None:
        wanted = declared_shape(shape)
        fits = all(n is None or n == m for n, m in zip(wanted, value.shape))
        if len(wanted) != len(value.shape) or not fits:
            raise ModelError(
                f"the shape is {value.shape}, but it was declared as {wanted}, or unpacked so."
            )
    if dtype is None or (dtype == "str" and isinstance(value, Coded)):
        return value
    kind = {"float": float, "int": int, "uint": int, "bool": bool}.get(dtype.rstrip(digits))
    if kind is None:
        raise ModelError(f"it holds numbers, declared as {dtype}. Declare float, int or bool.")
    array = numbers(value)
    converted = cast(array, kind)
    if array.known and (lost := converted.value != array.value).any():
        raise ModelError(f"the value {first_fault(lost, array.value)}, but was declared {dtype}.")
    if not array.known and array.dtype is not kind and kind is not float:
        raise ModelError(f"the value is {array.dtype.__name__}, but was declared {dtype}.")
    return converted
