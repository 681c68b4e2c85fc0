"""Finds out whether an array is affine in some leaves, and gives its offset and terms.

A term is `coefficient * leaf.ravel()[index]`, so no design matrix of a grouping factor is built.
Indices and coefficients are NumPy arrays of the array's rank, of length 1 along any axis on which
they are known not to vary. They may be views of the data: never write to them.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slicpy.arrays import arithmetic, linalg, movement, reductions
from slicpy.arrays.array import VARIABLE, Array
from slicpy.arrays.axes import Shape, spliced
from slicpy.arrays.nodes import topological

MOST_TERMS = 4096
_MOST_ELEMENTS = 1 << 28  # Of the copies that one node's terms may need.
_SMALL = 64


class NotAffine(Exception):
    """`node` is in the way. `reason` ends a sentence that starts with "it"."""

    def __init__(self, node: Array, reason: str) -> None:
        super().__init__(reason)
        self.node, self.reason = node, reason


class Term(NamedTuple):
    index: np.ndarray  # type: ignore[assignment]
    coefficient: np.ndarray

    @property
    def is_dense(self) -> bool:
        """Whether all rows read the same element, which makes the coefficient a column of X."""
        return self.index.size == 1


@dataclass(frozen=True)
class Affine:
    """`offset + sum(term.coefficient * leaf.ravel()[term.index])` over all leaves' terms."""

    shape: Shape
    offset: np.ndarray
    terms: dict[Array, list[Term]]
    """Only leaves that are read appear. No two terms of a leaf have equal indices."""

    def flat(self, values: np.ndarray) -> np.ndarray:
        """An offset, index or coefficient with one element a row; a view where possible."""
        return np.broadcast_to(values, self.shape).reshape(-1)

    def columns(self, leaf: Array) -> np.ndarray:
        """The dense design matrix of a small leaf, of the shape (rows, leaf.size)."""
        matrix = np.zeros((leaf.size, len(self.flat(self.offset))))
        for term in self.terms.get(leaf, []):
            if term.is_dense:
                matrix[term.index.item()] += self.flat(term.coefficient)
            else:
                rows = np.arange(matrix.shape[1])
                matrix[self.flat(term.index), rows] += self.flat(term.coefficient)
        return matrix.T


def affine(array: Array, leaves: Collection[Array] | None = None) -> Affine:
    """Raises `NotAffine`. Leaves may be any nodes, and are by default all variables."""
    given = set(leaves or ())

    def is_leaf(node: Array) -> bool:
        return node.op is VARIABLE if leaves is None else node in given

    offset = np.zeros((1,) * array.ndim)
    terms: dict[Array, list[Term]] = {}
    for factors, coefficient in expand(array, is_leaf):
        if factors:
            terms.setdefault(factors[0].leaf, []).append(Term(factors[0].index, coefficient))
        else:
            offset = coefficient
    return Affine(array.shape, offset, terms)


class Factor(NamedTuple):
    leaf: Array
    index: np.ndarray  # type: ignore[assignment]


class Monomial(NamedTuple):
    """A coefficient times the elements of any number of leaves."""

    factors: tuple[Factor, ...]
    coefficient: np.ndarray

    def map(self, move: Callable[[np.ndarray], np.ndarray]) -> Monomial:
        factors = tuple(Factor(leaf, move(index)) for leaf, index in self.factors)
        return Monomial(factors, move(self.coefficient))


Polynomial = list[Monomial]


def expand(
    array: Array,
    is_leaf: Callable[[Array], bool],
    may_be_leaf: Callable[[Array], bool] = lambda node: False,
    degree: int = 1,
) -> Polynomial:
    """The array as a sum of products of up to `degree` leaves, such as a scale and an effect.

    A node that cannot be expanded becomes a leaf itself if `may_be_leaf` allows it.
    """
    results: dict[Array, Polynomial | NotAffine] = {}
    for node in topological([array], lambda node: node.known or is_leaf(node)):
        if not node.known:
            try:
                results[node] = _as_leaf(node) if is_leaf(node) else _step(node, results, degree)
            except NotAffine as obstacle:
                results[node] = _as_leaf(node) if may_be_leaf(node) else obstacle
    polynomial = [term.map(_squeezed) for term in _result(array, results)]
    return _merged(polynomial, thoroughly=True)


def _result(node: Array, results: dict[Array, Polynomial | NotAffine]) -> Polynomial:
    if node.known:
        values = node.value[tuple(slice(None) if step else slice(1) for step in node.value.strides)]
        return _merged([Monomial((), np.asarray(values, float))])
    result = results[node]
    if isinstance(result, NotAffine):
        raise result
    return result


def _as_leaf(node: Array) -> Polynomial:
    index = np.arange(node.size).reshape(node.shape)
    return [Monomial((Factor(node, index),), np.ones((1,) * node.ndim))] if node.size else []


def _step(node: Array, results: dict[Array, Polynomial | NotAffine], degree: int) -> Polynomial:
    if node.op is VARIABLE:
        raise NotAffine(node, f"depends on '{node.attrs[0]}'")
    if node.op not in _RULES:
        raise NotAffine(node, f"applies {node.op.name} to a parameter")
    if node.size == 0:
        return []
    polynomial = _merged(_RULES[node.op](node, lambda child: _result(child, results)))
    if any(len(term.factors) > degree for term in polynomial):
        raise NotAffine(node, "multiplies parameters together")
    _check_count(node, len(polynomial))
    return polynomial


def _check_count(node: Array, terms: int, elements: int = 0) -> None:
    if terms > MOST_TERMS or elements > _MOST_ELEMENTS:
        raise NotAffine(node, "sums too many parameters into each element")


def _squeezed(values: np.ndarray) -> np.ndarray:
    """With length 1 along each axis on which nothing varies."""
    for axis, length in enumerate(values.shape):
        first, last = _at(values, axis, 0), _at(values, axis, length - 1)
        if length > 1 and (first == last).all() and (values == first).all():
            values = first
    return values


def _at(values: np.ndarray, axis: int, position: int) -> np.ndarray:
    if values.shape[axis] == 1:
        return values
    return values[(slice(None),) * axis + (slice(position, position + 1),)]


def _merged(terms: Iterable[Monomial], thoroughly: bool = False) -> Polynomial:
    """Like terms added up, and zeros dropped. Large indices are compared only if `thoroughly`."""
    large: list[np.ndarray] = []

    def identify(index: np.ndarray) -> Hashable:
        if index.size <= _SMALL:
            return index.shape, index.tobytes()
        if thoroughly:
            twin = next((other for other in large if np.array_equal(other, index)), None)
            if twin is not None:
                return id(twin)
        large.append(index)
        return id(index)

    sums: dict[Hashable, Monomial] = {}
    for factors, coefficient in terms:
        key = tuple((id(leaf), identify(index)) for leaf, index in factors)
        if key in sums:
            coefficient = np.asarray(coefficient + sums[key].coefficient)
        sums[key] = Monomial(factors, coefficient)
    return [term for term in sums.values() if _is_nonzero(term.coefficient)]


def _is_nonzero(values: np.ndarray) -> bool:
    return bool(values.flat[:_SMALL].any() or values.any())


Expanded = Callable[[Array], Polynomial]


def _mapped(polynomial: Polynomial, move: Callable[[np.ndarray], np.ndarray]) -> Polynomial:
    return [term.map(move) for term in polynomial]


def _lifted(polynomial: Polynomial, ndim: int) -> Polynomial:
    def lift(values: np.ndarray) -> np.ndarray:
        return values if values.ndim == ndim else values[(None,) * (ndim - values.ndim)]

    return _mapped(polynomial, lift)


def _times(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    if a.size == 1 and a.item() == 1:
        return b
    return a if b.size == 1 and b.item() == 1 else np.asarray(a * b)


def _negated(polynomial: Polynomial) -> Polynomial:
    return [Monomial(factors, np.asarray(-coefficient)) for factors, coefficient in polynomial]


def _product(node: Array, left: Polynomial, right: Polynomial) -> Polynomial:
    rows, columns = (sum(term.coefficient.size > 1 for term in side) for side in (left, right))
    _check_count(node, len(left) * len(right), rows * columns * node.size)
    return [
        Monomial(a.factors + b.factors, _times(a.coefficient, b.coefficient))
        for a in left
        for b in right
    ]


def _elementwise(combine: Callable[..., Polynomial]) -> Callable[[Array, Expanded], Polynomial]:
    return lambda node, of: combine(node, *(_lifted(of(x), node.ndim) for x in node.inputs))


def _quotient(node: Array, of: Expanded) -> Polynomial:
    top, bottom = node.inputs
    if not bottom.known:
        raise NotAffine(node, "divides by a parameter")
    return _product(node, *(_lifted(of(x), node.ndim) for x in (top, 1 / bottom)))


def _choice(node: Array, of: Expanded) -> Polynomial:
    condition, *branches = node.inputs
    if not condition.known:
        raise NotAffine(node, "has a condition that depends on a parameter")
    return [
        Monomial(factors, np.where(chosen, coefficient, 0.0))
        for chosen, branch in zip([condition.value, ~condition.value], branches)
        for factors, coefficient in _lifted(of(branch), node.ndim)
    ]


def _reshape(node: Array, of: Expanded) -> Polynomial:
    before = node.inputs[0].shape
    keeps_axes = [n for n in before if n != 1] == [n for n in node.shape if n != 1]

    def move(values: np.ndarray) -> np.ndarray:
        if not keeps_axes:
            return _squeezed(np.broadcast_to(values, before).reshape(node.shape))
        lengths = iter([own for own, full in zip(values.shape, before) if full != 1])
        return values.reshape([1 if full == 1 else next(lengths) for full in node.shape])

    return _mapped(of(node.inputs[0]), move)


def _window(node: Array, of: Expanded) -> Polynomial:
    axis, positions = node.attrs
    key = (slice(None),) * axis + (movement.as_slice(positions),)
    return _mapped(of(node.inputs[0]), lambda v: v if v.shape[axis] == 1 else v[key])


def _take(node: Array, of: Expanded) -> Polynomial:
    (source, index), (axis,) = node.inputs, node.attrs
    if not index.known:
        raise NotAffine(node, "has an index that depends on a parameter")
    polynomial = of(source)
    copies = sum(term.coefficient.shape[axis] > 1 for term in polynomial)
    _check_count(node, len(polynomial), copies * index.size)

    def move(values: np.ndarray) -> np.ndarray:
        if values.shape[axis] == 1:
            return values.reshape(spliced(values.shape, axis, *[1] * index.ndim))
        if values.dtype.kind == "i" and np.array_equal(values, np.arange(len(values))):
            return index.value
        return np.asarray(np.take(values, index.value, axis))

    return _mapped(polynomial, move)


def _placed(polynomial: Polynomial, axis: int, positions: range, length: int) -> Polynomial:
    """The terms at some positions along a longer axis, with coefficients of zero elsewhere."""
    key = (slice(None),) * axis + (movement.as_slice(positions),)

    def spread(values: np.ndarray, filler: np.ndarray | float) -> np.ndarray:
        result = np.full(spliced(values.shape, axis, length), filler, values.dtype)
        result[key] = values
        return result

    def spread_index(index: np.ndarray) -> np.ndarray:
        return index if index.shape[axis] == 1 else spread(index, _at(index, axis, 0))

    return [
        Monomial(tuple(Factor(f.leaf, spread_index(f.index)) for f in factors), spread(weight, 0.0))
        for factors, weight in polynomial
    ]


def _concatenate(node: Array, of: Expanded) -> Polynomial:
    axis, start = node.attrs[0], 0
    polynomial: Polynomial = []
    for part in node.inputs:
        positions = range(start, start + part.shape[axis])
        polynomial += _placed(of(part), axis, positions, node.shape[axis])
        start = positions.stop
    return polynomial


def _slices(polynomial: Polynomial, axis: int, length: int) -> list[Polynomial]:
    return [
        _mapped(polynomial, functools.partial(_at, axis=axis, position=position))
        for position in range(length)
    ]


def _sum(node: Array, of: Expanded) -> Polynomial:
    source, (axes,) = node.inputs[0], node.attrs
    polynomial = of(source)
    for axis in axes:
        length = source.shape[axis]
        summed: Polynomial = []
        for term in polynomial:
            if any(factor.index.shape[axis] > 1 for factor in term.factors):
                _check_count(node, len(summed) + length)
                summed += [part for (part,) in _slices([term], axis, length)]
            else:
                repeats = length // term.coefficient.shape[axis]
                total = term.coefficient.sum(axis, keepdims=True) * repeats
                summed.append(Monomial(term.factors, total))
        polynomial = summed
    return _mapped(polynomial, lambda values: values.squeeze(axes))


def _matmul(node: Array, of: Expanded) -> Polynomial:
    left, right = (_lifted(of(x), node.ndim) for x in node.inputs)
    inner = node.inputs[0].shape[-1]
    _check_count(node, inner * len(left) * len(right))
    pairs = zip(_slices(left, node.ndim - 1, inner), _slices(right, node.ndim - 2, inner))
    return [term for column, row in pairs for term in _product(node, column, row)]


def _running_sum(node: Array, of: Expanded) -> Polynomial:
    (axis, backwards), polynomial = node.attrs, of(node.inputs[0])
    length = node.shape[axis]
    _check_count(node, length * len(polynomial))
    places = np.arange(length).reshape(spliced((1,) * node.ndim, axis, length))
    return [
        Monomial(factors, coefficient * (places <= position if backwards else places >= position))
        for position, part in enumerate(_slices(polynomial, axis, length))
        for factors, coefficient in part
    ]


def _transpose(node: Array, of: Expanded) -> Polynomial:
    return _mapped(of(node.inputs[0]), lambda values: values.transpose(*node.attrs))


_RULES: dict[object, Callable[[Array, Expanded], Polynomial]] = {
    arithmetic.add: _elementwise(lambda node, a, b: a + b),
    arithmetic.subtract: _elementwise(lambda node, a, b: a + _negated(b)),
    arithmetic.negative: _elementwise(lambda node, a: _negated(a)),
    arithmetic.multiply: _elementwise(_product),
    arithmetic.divide: _quotient,
    arithmetic.where: _choice,
    movement.BROADCAST: _elementwise(lambda node, a: a),
    movement.RESHAPE: _reshape,
    movement.TRANSPOSE: _transpose,
    movement.WINDOW: _window,
    movement.PAD: lambda node, of: _placed(of(node.inputs[0]), *node.attrs),
    movement.CONCATENATE: _concatenate,
    movement.TAKE: _take,
    reductions.SUM: _sum,
    reductions.RUNNING_SUM: _running_sum,
    linalg.MATMUL: _matmul,
}
