"""The two forms of an array during lowering: a view of memory, and a tile of terms."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from slicpy.arrays.axes import Shape
from slicpy.kernels.costs import CHEAP
from slicpy.kernels.terms import (
    Access,
    Buffer,
    Dim,
    Domain,
    Program,
    Term,
    address_of,
    in_whole_vectors,
)
from slicpy.native.builder import LANES

TINY = 4  # Axes up to this length are unrolled,
NARROW, TALL = 8, 32  # and narrow ones too where another is more than tall,
MOST_CELLS = 64  # while that gives no more terms than this.
Dims = tuple[Dim | None, ...]


@dataclass(frozen=True, eq=False)
class View:
    """Known numbers in `array`; or, with a buffer, a stand-in of one byte an element, on which
    NumPy works out strides. In a scan it moves by the strides in `moving` at each step."""

    array: np.ndarray
    buffer: Buffer | None = None
    origin: int = 0
    moving: tuple[tuple[Dim, int], ...] = ()

    @property
    def shape(self) -> Shape:
        return self.array.shape

    def seen_as(self, array: np.ndarray) -> View:
        return View(array, self.buffer, self.origin, self.moving)

    def broadcast(self, shape: Shape) -> View:
        return self if shape == self.shape else self.seen_as(np.broadcast_to(self.array, shape))

    def step(self, time: Dim) -> View:
        """The element along the first axis at which a scan stands."""
        moving = (*self.moving, (time, self.array.strides[0]))
        return replace(self, array=self.array[0, ...], moving=moving)

    def accesses(self, dims: Dims) -> np.ndarray:
        """An access for each position of the unrolled axes."""
        assert self.buffer is not None
        steps = self.array.strides
        strides = tuple(
            (dim, step) for dim, step in (*self.moving, *zip(dims, steps)) if dim and step
        )
        start = address_of(self.array) - self.origin
        found = np.empty(cell_shape(self.shape, dims), object)
        for place in np.ndindex(found.shape):
            offset = start + sum(position * step for position, step in zip(place, steps))
            found[place] = Access(self.buffer, offset, strides)
        return found


@dataclass(frozen=True, eq=False)
class Tile:
    """Terms along the unrolled axes. An axis with a `Dim` is looped, and has one cell."""

    cells: np.ndarray
    dims: Dims

    @property
    def shape(self) -> Shape:
        return tuple(dim.length if dim else n for dim, n in zip(self.dims, self.cells.shape))


Lowered = View | Tile


def mapped(function: Callable[..., Any], *arrays: np.ndarray) -> np.ndarray:
    """A function of each cell of some arrays of one shape."""
    results = map(function, *[array.flat for array in arrays])
    return np.fromiter(results, object, arrays[0].size).reshape(arrays[0].shape)


def scalar(term: Term) -> Tile:
    return Tile(np.array(term, object), ())


def layout(shape: Shape, unrolled: Collection[int] = (), most_cells: int = MOST_CELLS) -> Dims:
    """Which axes are looped, and by which loop."""
    dims: list[Dim | None] = [None] * len(shape)
    cells, is_tall = 1, max(shape, default=0) > TALL
    for axis in reversed(range(len(shape))):
        length = int(shape[axis])
        if axis in unrolled:
            continue
        is_narrow = is_tall and length <= NARROW and cells * length <= 2 * NARROW
        if length <= 1 or ((length <= TINY or is_narrow) and cells * length <= most_cells):
            cells *= max(length, 1)
        else:
            dims[axis] = Dim(length, sum(dim.length == length for dim in dims if dim))
    return tuple(dims)


def cell_shape(shape: Shape, dims: Dims) -> Shape:
    return tuple(1 if dim else int(length) for length, dim in zip(shape, dims))


def domain_of(dims: Sequence[Dim | None]) -> Domain:
    return frozenset(dim for dim in dims if dim)


def _view_of(buffer: Buffer, shape: Shape) -> View:
    array = np.empty(shape, np.int8)
    return View(array, buffer, address_of(array))


def dense(program: Program, shape: Shape, dtype: type) -> View:
    """A new buffer in C order."""
    return _view_of(Buffer(math.prod(shape), dtype, program.block.level), shape)


def scratch(program: Program, shape: Shape, dtype: type, dims: Dims | None = None) -> View:
    """A new buffer, laid out for vector loops."""
    looped = [axis for axis, dim in enumerate(dims or layout(shape)) if dim]
    if not looped:
        return dense(program, shape, dtype)
    inner = max(looped, key=lambda axis: (min(shape[axis], 4 * LANES), axis))
    others = [length for axis, length in enumerate(shape) if axis != inner]
    whole = dense(program, (*others, in_whole_vectors(shape[inner])), dtype)
    assert whole.buffer is not None
    whole.buffer.padded = True
    return whole.seen_as(np.moveaxis(whole.array[..., : shape[inner]], -1, inner))


def cells_of(program: Program, value: Lowered, shape: Shape, dims: Dims) -> np.ndarray:
    """The terms of a value, broadcast to this shape and looped by these axes."""
    if isinstance(value, Tile):
        wanted = cell_shape(shape, dims)
        if value.dims == dims and value.cells.shape == wanted:
            return value.cells
        if _fits(value, dims, program.block.bound):
            return np.broadcast_to(value.cells, wanted)
        value = in_memory(program, value)
    view = value.broadcast(shape)
    if view.buffer is None:
        return _known_cells(program, view, dims)
    return mapped(program.load, view.accesses(dims))


def _fits(tile: Tile, dims: Dims, bound: Domain) -> bool:
    """Whether a tile's terms serve as they are, without repeating much work."""
    if not tile.dims:
        return True
    used = frozenset().union(*(term.dims for term in tile.cells.flat)) - bound
    for own, count, dim in zip(tile.dims[::-1], tile.cells.shape[::-1], dims[::-1]):
        if own != dim and (count != 1 or own in used):
            return False
    is_repeated = bool(used) and used != domain_of(dims)
    return not (is_repeated and any(term.cost > CHEAP for term in tile.cells.flat))


def _known_cells(program: Program, view: View, dims: Dims) -> np.ndarray:
    array = view.array
    looped = [
        (dim, step) for dim, step in (*view.moving, *zip(dims, array.strides)) if dim and step
    ]
    axes = [dim for dim, _ in looped]
    lengths, steps = [dim.length for dim in axes], [step for _, step in looped]
    cells = np.empty(cell_shape(view.shape, dims), object)
    for place in np.ndindex(cells.shape):
        first = array[(*place, ...)]
        cells[place] = program.known(as_strided(first, lengths, steps) if axes else first, axes)
    return cells


def tile_of(program: Program, value: Lowered) -> Tile:
    if isinstance(value, Tile):
        return value
    dims = layout(value.shape)
    return Tile(cells_of(program, value, value.shape, dims), dims)


def dtype_of(value: Lowered) -> type:
    if isinstance(value, Tile):
        return value.cells.flat[0].dtype if value.cells.size else float
    if value.buffer:
        return value.buffer.dtype
    return {"f": float, "b": bool}.get(value.array.dtype.kind, int)


def store(program: Program, target: View, value: Lowered) -> View:
    if target.array.size:
        tile = tile_of(program, value)
        domain = domain_of(tile.dims)
        for access, term in zip(target.accesses(tile.dims).flat, tile.cells.flat):
            program.write(access, term, domain)
    return target


def dense_copy(program: Program, value: Lowered) -> View:
    return store(program, dense(program, value.shape, dtype_of(value)), value)


def in_memory(program: Program, value: Lowered) -> View:
    """A view of a value. Tiles that differ only by unit axes are stored once."""
    if isinstance(value, View):
        return value
    kept = [(length, dim) for length, dim in zip(value.shape, value.dims) if length != 1]
    key = (*kept, *value.cells.flat)
    stored = program.block.stored
    if key not in stored:
        target = scratch(program, value.shape, dtype_of(value), value.dims)
        stored[key] = store(program, target, value)
    return stored[key].seen_as(stored[key].array.reshape(value.shape))


def in_buffer(program: Program, value: Lowered) -> View:
    """A view that has an address at run time. Known numbers share one with their transposes."""
    view = in_memory(program, value)
    if view.buffer:
        return view
    if view.moving:
        return dense_copy(program, view)
    order = np.argsort([-abs(step) for step in view.array.strides], kind="stable")
    source = view.array.transpose(order)
    key = (address_of(source), source.shape, source.strides, source.dtype)
    stored = program.block.stored
    if key not in stored:
        # The idle lanes of a last vector read past the end, by up to `LANES` of any stride.
        contents = np.zeros(source.size + LANES * math.prod(source.shape[1:]), source.dtype)
        contents[: source.size] = source.ravel()
        buffer = Buffer(source.size, dtype_of(view), contents=contents)
        stored[key] = _view_of(buffer, source.shape), source
    shared = stored[key][0]
    return shared.seen_as(shared.array.transpose(np.argsort(order)))


def transposed(value: Lowered, order: Sequence[int]) -> Lowered:
    if isinstance(value, View):
        return value.seen_as(value.array.transpose(order))
    return Tile(value.cells.transpose(order), tuple(value.dims[axis] for axis in order))


def reshaped(program: Program, value: Lowered, shape: Shape) -> Lowered:
    if isinstance(value, Tile):
        dims = _carried_over(value, shape)
        if dims is not None:
            return Tile(value.cells.reshape(cell_shape(shape, dims)), dims)
    else:
        array = value.array.reshape(shape)
        is_fixed_data = value.buffer is None and not value.moving
        if is_fixed_data or not array.size or np.may_share_memory(array, value.array):
            return value.seen_as(array)
    copy = dense_copy(program, value)
    return copy.seen_as(copy.array.reshape(shape))


def _carried_over(tile: Tile, shape: Shape) -> Dims | None:
    """The tile's loop axes in a new shape, if that only regroups the unrolled ones."""
    places = {(math.prod(shape[:axis]), length): axis for axis, length in enumerate(shape)}
    dims: list[Dim | None] = [None] * len(shape)
    for axis, dim in enumerate(tile.dims):
        if dim:
            place = places.get((math.prod(tile.shape[:axis]), dim.length))
            if place is None:
                return None
            dims[place] = dim
    return tuple(dims)
