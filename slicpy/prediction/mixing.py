"""What a piece of the array graph does to tagged axes: which it pairs, and which it mixes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from slicpy.arrays import Array, data, linalg, movement, reductions, topological
from slicpy.arrays.axes import Shape, spliced, tag_of
from slicpy.arrays.callback import CALLBACK
from slicpy.arrays.elementwise import Elementwise
from slicpy.arrays.gradient import ITEM
from slicpy.arrays.scan import SCAN
from slicpy.prediction.steps import arrays_in, mapped

PROBED_ELEMENTS = 64
_REDUCING = (reductions.SUM, reductions.MAX, movement.SCATTER_ADD, linalg.MATMUL, CALLBACK)


@dataclass
class Effect:
    """What a step does to axes.

    Attributes:
        pairs: Axes that are matched by position.
        mixed: Axes along which an element of the result reads other elements than its own.
        reduces: Whether elements are summed up, rather than only moved.
        calls_python: Whether a Python function is called, which may do anything to any axis.
    """

    pairs: list[tuple[int, int]] = field(default_factory=list)
    mixed: list[int] = field(default_factory=list)
    reduces: bool = False
    calls_python: bool = False

    def align(self, shapes: Sequence[Shape]) -> None:
        """Pair the axes of shapes that broadcast together."""
        for back in range(1, max(map(len, shapes), default=0) + 1):
            lengths = [shape[-back] for shape in shapes if len(shape) >= back]
            longest = max(lengths, key=lambda n: (n != 1, tag_of(n) is not None))
            self.pairs += [(longest, n) for n in lengths if n == longest and n is not longest]


def effect_of(results: Sequence[Array]) -> Effect:
    """Of everything between the results and their leaves."""
    effect = Effect()
    for node in _primitives(results):
        effect.reduces |= node.op in _REDUCING
        effect.calls_python |= node.op is CALLBACK
        _add(effect, node)
    return effect


def _primitives(roots: Sequence[Array]) -> Iterator[Array]:
    for node in topological(roots):
        if node.op is SCAN:
            yield from _primitives(node.attrs[0].roots)
        if node.inputs:
            yield node


def _add(effect: Effect, node: Array) -> None:
    op, shapes = node.op, [child.shape for child in node.inputs]
    first = shapes[0]
    if isinstance(op, Elementwise) or op is movement.BROADCAST:
        effect.align([*shapes, node.shape])
    elif op is movement.RESHAPE:
        kept = [tag_of(length) for length in node.shape]
        effect.mixed += [n for n in first if not any(tag_of(n) is tag for tag in kept)]
    elif op in (movement.WINDOW, movement.PAD, movement.TAKE, reductions.RUNNING_SUM):
        effect.mixed.append(first[node.attrs[0]])
    elif op is movement.CONCATENATE:
        effect.mixed += [shape[node.attrs[0]] for shape in shapes]
        effect.align([spliced(shape, node.attrs[0]) for shape in shapes])
    elif op in (reductions.SUM, reductions.MAX):
        effect.mixed += [first[axis] for axis in node.attrs[0]]
    elif op is movement.SCATTER_ADD:
        effect.mixed += shapes[1]
        effect.align([first[node.attrs[0] :][: len(shapes[1])], shapes[1]])
    elif op is linalg.MATMUL:
        effect.mixed += [first[-1], shapes[1][-2]]
        effect.align([(*first[:-2], first[-1]), shapes[1][:-1]])
    elif op is SCAN:
        sequences = node.attrs[0].split(shapes)[1]
        effect.mixed += [shape[0] for shape in sequences]
        effect.align([shape[:1] for shape in sequences])
    elif op not in (movement.TRANSPOSE, CALLBACK, ITEM):  # a factorisation or a solve
        effect.mixed += [*first[-2:], *(shape[-2] for shape in shapes[1:])]
        effect.align([shape[:-1] for shape in shapes])


def changes_on_a_subset(
    function: Callable[[Mapping[Any, Any]], Any],
    values: Mapping[Any, Any],
    form: Any,
    length: int,
    is_along: Callable[[int], bool],
) -> bool:
    """Whether a Python function gives other results for a few shuffled elements of an axis."""
    chosen = np.random.default_rng(0).permutation(length)[: min(length - 1, PROBED_ELEMENTS)]

    def cut(array: Array, shape: Shape) -> np.ndarray:
        part = array.value
        for axis, own in enumerate(shape):
            part = part.take(chosen, axis) if is_along(own) else part
        return part

    def fewer(leaf: Array) -> Array:
        return data(cut(leaf, leaf.shape)) if leaf.shape else leaf

    wanted = [cut(a, like.shape) for a, like in zip(arrays_in(function(values)), arrays_in(form))]
    try:
        found = list(arrays_in(function({key: mapped(fewer, x) for key, x in values.items()})))
    except Exception:  # It works on the whole axis, so it must need the whole axis.
        return True
    return not all(
        a.shape == b.shape and np.allclose(a.value, b, 1e-6, 0, equal_nan=True)
        for a, b in zip(found, wanted)
    )
