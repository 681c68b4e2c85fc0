"""A user's own Python function in the graph, with their derivative or a numerical one."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from slicpy.arrays.array import Array
from slicpy.arrays.axes import Shape
from slicpy.arrays.callback import Call, Callback, numbers
from slicpy.arrays.differences import vector_jacobian
from slicpy.arrays.movement import reshape, window
from slicpy.errors import ModelError

# From a cotangent, the inputs' values and the places of the wanted ones, to their cotangents.
Rule = Callable[[np.ndarray, Sequence[Any], list[int]], list[np.ndarray]]


def opaque_call(
    function: Callable[..., Any],
    vjp: Callable[..., Any] | None,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    example: Callable[[list[Array]], Sequence[np.ndarray]],
) -> Array:
    """`function(*args, **kwargs)`, with NumPy values in the place of nodes.

    `example(arrays)` gives valid values of nodes that are not known. The function runs on them
    once, to show the shape of its result.
    """
    name = getattr(function, "__name__", type(function).__name__)
    call = Call(args, kwargs)

    def compute(*values: Any) -> np.ndarray:
        return numbers(name, call.run(function, values))

    unknown = [one for one in call.inputs if not one.known]
    examples = dict(zip(unknown, example(unknown))) if unknown else {}
    values: list[Any] = [
        np.array(x.value if x.known else examples[x], x.dtype)[()] for x in call.inputs
    ]
    with np.errstate(all="ignore"):
        sample = compute(*values)
    shape = _tagged(sample.shape, call.inputs)
    if not unknown:
        return Callback.of_sample(name, compute, sample, call.inputs, shape)

    rule = _by_differences(compute) if vjp is None else _by_vjp(name, vjp, call, compute)
    # Whole numbers at one point, as from max(0, x), promise nothing about the others.
    dtype = bool if sample.dtype == bool else float
    return _differentiable(name, compute, shape, dtype, rule)(*call.inputs)


def _tagged(shape: Shape, inputs: Sequence[Array]) -> Shape:
    """A result that begins with an argument's lengths is taken to run over the same things."""
    tagged = list(shape)
    for one in inputs:
        for axis, (length, theirs) in enumerate(zip(shape, one.shape)):
            if length != theirs:
                break
            if type(tagged[axis]) is int:
                tagged[axis] = theirs
    return tuple(tagged)


def _differentiable(
    name: str, compute: Callable[..., np.ndarray], shape: Shape, dtype: type, rule: Rule
) -> Callback:
    def pull_back(called: Array, cotangent: Array, wanted: list[bool]) -> list[Array | None]:
        places = [place for place, is_wanted in enumerate(wanted) if is_wanted]
        ends = [0, *itertools.accumulate(called.inputs[place].size for place in places)]

        def joined(weights: np.ndarray, *values: Any) -> np.ndarray:
            return np.concatenate([np.ravel(part) for part in rule(weights, values, places)])

        # One call serves all the arguments.
        backward = _differentiable(name, joined, (ends[-1],), float, _by_differences(joined))
        flat = backward(cotangent, *called.inputs)
        parts: list[Array | None] = [None] * len(wanted)
        for place, start, end in zip(places, ends, ends[1:]):
            parts[place] = reshape(window(flat, 0, range(start, end)), called.inputs[place].shape)
        return parts

    return Callback(name, compute, shape, dtype, pull_back)


def _by_differences(compute: Callable[..., np.ndarray]) -> Rule:
    return lambda cotangent, values, places: [
        vector_jacobian(compute, cotangent, values, place) for place in places
    ]


def _by_vjp(
    name: str, vjp: Callable[..., Any], call: Call, compute: Callable[..., np.ndarray]
) -> Rule:
    def rule(cotangent: np.ndarray, values: Sequence[Any], places: list[int]) -> list[np.ndarray]:
        keys = [call.keys[place] for place in places]
        positional = [key for key in keys if isinstance(key, int)]
        given = {}
        if positional:
            result = call.run(vjp, [value.copy() for value in values], cotangent.copy())
            given = _by_argument(name, result, len(call.args), positional)
        return [
            _fitted(name, given[key], np.shape(values[place]))
            if isinstance(key, int)
            else vector_jacobian(compute, cotangent, values, place)
            for key, place in zip(keys, places)
        ]

    return rule


def _by_argument(name: str, result: Any, count: int, wanted: list[int]) -> dict[int, Any]:
    if isinstance(result, tuple) or (isinstance(result, list) and len(wanted) > 1):
        if len(result) == count:
            return dict(enumerate(result))
    elif len(wanted) == 1:
        return {wanted[0]: result}
    raise ModelError(
        f"the vjp of {name} must return a tuple with one cotangent for each of its {count} "
        "positional arguments (None will do for data)."
    )


def _fitted(name: str, cotangent: Any, shape: Shape) -> np.ndarray:
    """Sum over the axes along which the function broadcast the argument."""
    part = numbers(f"the vjp of {name}", cotangent)
    padded = (1,) * (part.ndim - len(shape)) + shape
    if len(padded) != part.ndim or any(n not in (1, m) for n, m in zip(padded, part.shape)):
        raise ModelError(
            f"the vjp of {name} returned shape {part.shape} for an argument of shape {shape}."
        )
    return part.sum(tuple(axis for axis, n in enumerate(padded) if n == 1))
