"""Products of arrays: `@`, its relatives, and `einsum`."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from slicpy.arrays import linalg, movement
from slicpy.arrays.array import Array
from slicpy.arrays.axes import broadcast_shapes, check_labels
from slicpy.arrays.composites.arguments import as_arrays, as_axis, as_float, whole, wholes
from slicpy.arrays.composites.matrices import by_columns, diagonal
from slicpy.arrays.composites.shapes import ravel, squeeze, with_rank
from slicpy.arrays.elementwise import as_array, stacked
from slicpy.arrays.indexing import static
from slicpy.arrays.surface import FUNCTIONS
from slicpy.errors import ModelError

__all__ = [
    "cross", "dot", "einsum", "inner", "kron", "matmul", "multi_dot", "outer", "outer_by",
    "tensordot", "vdot", "vecdot",
]  # fmt: skip

MOST_OPERANDS = 64


def matmul(x1: Any, x2: Any) -> Array:
    a, b = as_float(x1), as_float(x2)
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        raise ModelError(f"shapes {a.shape} and {b.shape} cannot be multiplied with @.")
    check_labels(a.shape[-1], b.shape[max(b.ndim - 2, 0)])
    if a.ndim == b.ndim == 1:
        return (a * b).sum()
    if a.ndim == 1:
        return matmul(b.mT, a)
    return by_columns(linalg.matmul, a, b)


def dot(a: Any, b: Any) -> Array:
    x, y = as_array(a), as_array(b)
    if not (x.ndim and y.ndim):
        return x * y
    return matmul(x, y) if y.ndim <= 2 else tensordot(x, y, (-1, -2))


def multi_dot(arrays: Any) -> Array:
    return functools.reduce(dot, as_arrays(arrays))


def inner(a: Any, b: Any) -> Array:
    x, y = as_array(a), as_array(b)
    return tensordot(x, y, (-1, -1)) if x.ndim and y.ndim else x * y


def vdot(a: Any, b: Any) -> Array:
    return matmul(ravel(a), ravel(b))


def vecdot(x1: Any, x2: Any) -> Array:
    return einsum("...i,...i", x1, x2)


def outer(a: Any, b: Any) -> Array:
    return ravel(a)[:, None] * ravel(b)


def outer_by(name: str, a: Any, b: Any) -> Array:
    """`np.subtract.outer(a, b)` and its like."""
    if not (isinstance(name, str) and name in FUNCTIONS and FUNCTIONS[name].broadcasts):
        raise ModelError(f"{name!r} is not an elementwise function that can be traced.")
    x, y = as_array(a), as_array(b)
    return FUNCTIONS[name].lower(movement.reshape(x, x.shape + (1,) * y.ndim), y)


def kron(a: Any, b: Any) -> Array:
    x = with_rank(a, as_array(b).ndim)
    y = with_rank(b, x.ndim)
    left = movement.reshape(x, tuple(n for length in x.shape for n in (length, 1)))
    right = movement.reshape(y, tuple(n for length in y.shape for n in (1, length)))
    return movement.reshape(left * right, tuple(m * n for m, n in zip(x.shape, y.shape)))


def cross(a: Any, b: Any) -> Array:
    x, y = as_array(a), as_array(b)
    if x.shape[-1:] != (3,) or y.shape[-1:] != (3,):
        raise ModelError(f"the last axes of shapes {x.shape} and {y.shape} must have length 3.")
    parts = [x[..., i] * y[..., j] - x[..., j] * y[..., i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return stacked(parts, parts[0].ndim)


class _Named(NamedTuple):
    """An array with a name for each axis."""

    array: Array
    names: list[Hashable]

    def ordered(self, names: Sequence[Hashable]) -> Array:
        return movement.transpose(self.array, tuple(map(self.names.index, names)))

    def lengths(self, names: Sequence[Hashable]) -> tuple[int, ...]:
        return tuple(self.array.shape[self.names.index(name)] for name in names)

    def summed_but(self, kept: set[Hashable]) -> _Named:
        axes = tuple(axis for axis, name in enumerate(self.names) if name not in kept)
        array = self.array.sum(axes) if axes else self.array
        return _Named(array, [name for name in self.names if name in kept])


def _contract(a: _Named, b: _Named, kept: set[Hashable]) -> _Named:
    """Multiply, and sum over the names that are not kept, by one matrix product."""
    a, b = a.summed_but(kept | set(b.names)), b.summed_but(kept | set(a.names))
    shared = [name for name in a.names if name in b.names]
    for m, n in zip(a.lengths(shared), b.lengths(shared)):
        if m != n:
            raise ModelError(f"axes of lengths {m} and {n} cannot be multiplied together.")
        check_labels(m, n)
    batch, summed = [n for n in shared if n in kept], [n for n in shared if n not in kept]
    rows, columns = ([name for name in x.names if name not in shared] for x in (a, b))

    def matrices(x: _Named, first: list[Hashable], second: list[Hashable]) -> Array:
        merged = [_merged(x.lengths(names)) for names in (first, second)]
        return movement.reshape(x.ordered(batch + first + second), (*x.lengths(batch), *merged))

    left, right = as_float(matrices(a, rows, summed)), as_float(matrices(b, summed, columns))
    product = linalg.matmul(left, right) if rows or columns else (left * right.mT).sum(-1)
    lengths = broadcast_shapes(a.lengths(batch), b.lengths(batch))
    lengths += a.lengths(rows) + b.lengths(columns)
    return _Named(movement.reshape(product, lengths), batch + rows + columns)


def _merged(lengths: tuple[int, ...]) -> int:
    return lengths[0] if len(lengths) == 1 else math.prod(lengths)


def tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    x, y, pairs = as_array(a), as_array(b), static(axes)
    if not isinstance(pairs, tuple):
        count = whole(pairs, "axes", 0)
        pairs = tuple(range(-min(count, x.ndim + 1), 0)), tuple(range(min(count, y.ndim + 1)))
    mine, theirs = ([as_axis(i, z.ndim) for i in wholes(own)] for z, own in zip((x, y), pairs))
    if not len(mine) == len(theirs) == len(set(mine)) == len(set(theirs)):
        raise ModelError(f"axes={axes} must name equally many different axes of each array.")
    partner = dict(zip(theirs, mine))
    left = _Named(x, list(range(x.ndim)))
    right = _Named(y, [partner.get(axis, x.ndim + axis) for axis in range(y.ndim)])
    return _contract(left, right, set(left.names) ^ set(right.names)).array


def einsum(subscripts: str, *operands: Any, optimize: Any = None) -> Array:
    arrays = as_arrays(operands)
    if len(arrays) > MOST_OPERANDS:
        raise ModelError(f"einsum takes at most {MOST_OPERANDS} arrays.")
    inputs, output = _parse(subscripts, arrays)
    terms = _without_stretching([_distinct(x, names) for x, names in zip(arrays, inputs)])
    while len(terms) > 1:
        first, second = _cheapest_pair(terms, output)
        rest = [term for place, term in enumerate(terms) if place not in (first, second)]
        kept = {*output, *(name for term in rest for name in term.names)}
        terms = [*rest, _contract(terms[first], terms[second], kept)]
    return terms[0].summed_but(set(output)).ordered(output)


def _parse(subscripts: str, arrays: list[Array]) -> tuple[list[list[Hashable]], list[Hashable]]:
    """Letters name axes; those under an ellipsis are numbered back from -1."""
    word = r"[a-zA-Z]*(\.\.\.[a-zA-Z]*)?"
    text = subscripts.replace(" ", "") if isinstance(subscripts, str) else "?"
    if not re.fullmatch(f"{word}(,{word})*(->{word})?", text):
        raise ModelError(f"subscripts look like 'ij,j->i', not like {subscripts!r}.")
    words, arrow, result = text.partition("->")
    if words.count(",") + 1 != len(arrays):
        raise ModelError(f"'{subscripts}' does not describe {len(arrays)} array(s).")

    def names_of(word: str, rank: int) -> list[Hashable]:
        before, dots, after = word.partition("...")
        hidden = rank - len(before + after)
        if hidden < 0 or (hidden and not dots):
            raise ModelError(f"'{word}' in '{subscripts}' does not describe {rank} axes.")
        return [*before, *range(-hidden, 0), *after]

    inputs = [names_of(word, x.ndim) for word, x in zip(words.split(","), arrays)]
    uses = Counter(name for names in inputs for name in names)
    if not arrow:
        once = [name for name, count in uses.items() if isinstance(name, str) and count == 1]
        result = "..." + "".join(sorted(once))
    rank = len(result.replace("...", "")) + sum(isinstance(name, int) for name in uses)
    output = names_of(result, rank)
    if len(set(output)) < len(output) or not set(output) <= set(uses):
        raise ModelError(f"the result of '{subscripts}' repeats a letter, or has a new one.")
    return inputs, output


def _distinct(x: Array, names: list[Hashable]) -> _Named:
    """A name that is repeated takes the diagonal."""
    while repeated := [name for name in names if names.count(name) > 1]:
        first = names.index(repeated[0])
        second = names.index(repeated[0], first + 1)
        if x.shape[first] != x.shape[second]:
            raise ModelError(f"the axes named '{repeated[0]}' in shape {x.shape} differ in length.")
        x = diagonal(x, 0, first, second)
        names = [n for axis, n in enumerate(names) if axis not in (first, second)] + repeated[:1]
    return _Named(x, names)


def _without_stretching(terms: list[_Named]) -> list[_Named]:
    """Drop the axes of length 1 that broadcast against longer ones."""
    long = {name for x, names in terms for name, length in zip(names, x.shape) if length != 1}
    results = []
    for x, names in terms:
        axes = [axis for axis, name in enumerate(names) if name in long and x.shape[axis] == 1]
        results.append(_Named(squeeze(x, axes), [n for a, n in enumerate(names) if a not in axes]))
    return results


def _cheapest_pair(terms: list[_Named], output: list[Hashable]) -> tuple[int, int]:
    """The two terms whose product is smallest."""
    lengths = {name: length for x, names in terms for name, length in zip(names, x.shape)}
    uses = Counter([*output, *(name for term in terms for name in term.names)])

    def product_size(pair: tuple[int, int]) -> int:
        own = Counter(name for place in pair for name in terms[place].names)
        return math.prod(lengths[name] for name in own if uses[name] > own[name])

    return min(itertools.combinations(range(len(terms)), 2), key=product_size)
