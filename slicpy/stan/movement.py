"""Operations that move elements. Most only change the index, and write no statement."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from slicpy.stan.code import (
    Code,
    Index,
    Kind,
    Level,
    Many,
    NeedsLoop,
    Span,
    call,
    listed,
    of_whole,
    open_axes,
    open_lengths,
    single,
    transposed,
)
from slicpy.stan.lines import looped
from slicpy.stan.sizes import ONE, Shape, Whole, product
from slicpy.stan.values import FUNCTION, OPERATOR, Value, as_real, both_ways
from slicpy.stan.writer import Writer


def viewed(value: Value, shape: Shape, at: Callable[[Value, Index], Code]) -> Value:
    def view(x: Value) -> Value:
        return Value(shape, x.dtype, partial(at, x), x.known, x.cost, x.hint)

    return both_ways(value, view)


def select(value: Value, shape: Shape, picks: Sequence[int | Whole]) -> Value:
    """Each axis of the value follows an axis of the result, or stays at one position."""
    if shape == value.shape and list(picks) == list(range(len(shape))):
        return value

    def at(x: Value, index: Index) -> Code:
        outer = open_axes(index)
        if len(outer) == 2 and x.dtype is not float:
            raise NeedsLoop
        code = x.at(tuple(index[pick] if isinstance(pick, int) else pick for pick in picks))
        inner = [pick for pick in picks if pick in outer]
        return transposed(code) if inner and inner[0] != outer[0] else code

    return viewed(value, shape, at)


def broadcast(w: Writer, value: Value, shape: Shape) -> Value:
    added = len(shape) - value.ndim
    joint = w.sizes.broadcast([shape, value.shape])
    picks = [
        ONE if w.sizes.is_stretched(length, joint[axis]) else axis
        for axis, length in enumerate(value.shape, added)
    ]
    return select(value, joint, picks)


def spread(w: Writer, value: Value, shape: Shape) -> Value:
    """Broadcast, such that a loop does not compute the same thing again and again."""
    inline = broadcast(w, value, shape)
    if value.cost < FUNCTION or w.sizes.same(product(value.shape), product(shape)):
        return inline
    stored = broadcast(w, w.store(value), shape)

    def at(index: Index) -> Code:
        return (inline if len(open_axes(index)) == len(index) else stored).at(index)

    return replace(inline, at=at)


def part(value: Value, leading: Sequence[Whole]) -> Value:
    """What lies at these positions of the first axes, which may be loop counters."""
    rest = value.shape[len(leading) :]
    picked = select(value, rest, [*leading, *range(len(rest))])
    return both_ways(picked, lambda x: replace(x, known=False)) if leading else value


def pick(value: Value, axis: int, position: Whole) -> Value:
    shape = (*value.shape[:axis], *value.shape[axis + 1 :])
    return select(value, shape, [*range(axis), position, *range(axis, len(shape))])


def with_unit_axis(value: Value, axis: int) -> Value:
    shape = (*value.shape[:axis], ONE, *value.shape[axis:])
    return select(value, shape, [other for other in range(len(shape)) if other != axis])


def transpose(value: Value, order: Sequence[int]) -> Value:
    shape = tuple(value.shape[axis] for axis in order)
    return select(value, shape, [list(order).index(axis) for axis in range(value.ndim)])


def move_axis(value: Value, source: int, destination: int) -> Value:
    order = [axis for axis in range(value.ndim) if axis != source]
    order.insert(destination, source)
    return transpose(value, order)


def reshape(w: Writer, value: Value, shape: Shape) -> Value:
    old, new = ([a for a, n in enumerate(lengths) if n != ONE] for lengths in (value.shape, shape))
    if [w.sizes.value(value.shape[a]) for a in old] == [w.sizes.value(shape[a]) for a in new]:
        for before, after in zip(old, new):
            w.sizes.unify(value.shape[before], shape[after])
        follows = dict(zip(old, new))
        return select(value, shape, [follows.get(axis, ONE) for axis in range(value.ndim)])
    w.sizes.unify(product(value.shape), product(shape))

    def at(x: Value, index: Index) -> Code:
        flat = Whole.of(0)
        for position, length in zip(single(index), shape):
            flat = flat * length + position - 1
        return x.at(tuple(_digit(flat, x.shape, axis, old) for axis in range(x.ndim)))

    return viewed(value, shape, at)


def _digit(flat: Whole, shape: Shape, axis: int, long_axes: list[int]) -> Whole:
    """The position on one axis of the element that has `flat` others before it."""
    if axis not in long_axes:
        return ONE
    steps = [("%/%", product(shape[axis + 1 :]))] * (axis != long_axes[-1])
    for operator, length in steps + [("%", shape[axis])] * (axis != long_axes[0]):
        left, right = (of_whole(one).within(Level.ATOM) for one in (flat, length))
        flat = Whole.of(f"({left} {operator} {right})")
    return flat + 1


def window(value: Value, axis: int, skipped: Whole, length: Whole, step: int = 1) -> Value:
    """A slice, which starts after `skipped` elements."""

    def at(x: Value, index: Index) -> Code:
        entry = index[axis]
        if isinstance(entry, Whole):
            entry = skipped + (entry - 1) * step + 1
        elif isinstance(entry, Span) and step == 1:
            entry = Span(entry.length, entry.first + skipped)
        else:
            raise NeedsLoop
        return x.at((*index[:axis], entry, *index[axis + 1 :]))

    return viewed(value, (*value.shape[:axis], length, *value.shape[axis + 1 :]), at)


def gather(w: Writer, value: Value, axis: int, positions: Sequence[Value]) -> Value:
    """Index neighbouring axes, from `axis` on, by positions that count from 1."""
    middle = w.sizes.broadcast([one.shape for one in positions])
    positions = [w.store(one) if one.known and one.cost else one for one in positions]
    indices = [broadcast(w, w.vectorised(one), middle) for one in positions]
    end = axis + len(middle)

    def at(x: Value, index: Index) -> Code:
        own = index[axis:end]
        entries: list[Whole | Many]
        if not open_axes(own):
            entries = [one.at(own).as_whole() for one in indices]
        elif len(indices) == len(open_axes(own)) == 1:
            entries = [Many(open_lengths(own)[0], indices[0].full(own))]
        else:
            raise NeedsLoop
        return x.at((*index[:axis], *entries, *index[end:]))

    shape = (*value.shape[:axis], *middle, *value.shape[axis + len(positions) :])
    result = viewed(w.store(value) if value.cost else value, shape, at)
    known = all(one.known for one in (value, *positions))
    cost = sum(one.cost for one in positions)
    return both_ways(result, lambda x: replace(x, known=known, cost=cost))


def _joined(parts: Sequence[Value], build: Callable[[Sequence[Value]], Value]) -> Value:
    reals = build([as_real(one) for one in parts])
    if any(one.dtype is float for one in parts):
        return reals
    is_bool = all(one.dtype is bool for one in parts)
    return replace(build(parts), reals=reals, dtype=bool if is_bool else int)


def _assembled(
    w: Writer, shape: Shape, parts: Sequence[Value], embed: Callable[[int, Index], Index], hint: str
) -> Value:
    target = w.variable(hint, shape, parts[0].dtype)
    lines = [f"{target.declaration()};"]
    for number, one in enumerate(parts):
        lines += w.assignment(target, one, partial(embed, number))
    known = all(one.known for one in parts)
    w.emit(lines, [target.name], known)
    return target.value(known, hint)


def expression(w: Writer, code: Code, shape: Shape, sources: Sequence[Value], hint: str) -> Value:
    """A vector, matrix or array of ints that one expression gives as a whole."""

    def at(index: Index) -> Code:
        entries = zip(index, shape)
        if all(isinstance(e, Span) and w.sizes.same(e.length, n) for e, n in entries):
            return code
        raise NeedsLoop

    known, cost = all(x.known for x in sources), OPERATOR + sum(x.cost for x in sources)
    dtype = int if code.kind is Kind.INTS else float
    return w.vectorised(Value(shape, dtype, at, known, cost, hint))


def stack(w: Writer, parts: Sequence[Value], axis: int) -> Value:
    each = w.sizes.broadcast([one.shape for one in parts])
    shape = (*each[:axis], Whole.of(len(parts)), *each[axis:])

    def embed(number: int, index: Index) -> Index:
        return (*index[:axis], Whole.of(number + 1), *index[axis:])

    def build(items: Sequence[Value]) -> Value:
        if each:
            hint = "columns" if len(each) == axis == 1 else "stacked"
            return _assembled(w, shape, [broadcast(w, one, each) for one in items], embed, hint)
        codes = [one.at(()) for one in items]
        if items[0].dtype is float:
            return expression(w, listed(codes), shape, items, "values")
        braces = Code(f"{{{', '.join(map(str, codes))}}}", Kind.INTS)
        return expression(w, braces, shape, items, "values")

    return _joined(parts, build)


def concatenate(w: Writer, parts: Sequence[Value], axis: int, hint: str = "joined") -> Value:
    ends = [Whole.of(0)]
    for one in parts:
        ends.append(ends[-1] + one.shape[axis])
        for other in {*range(one.ndim)} - {axis}:
            w.sizes.unify(parts[0].shape[other], one.shape[other])
    shape = (*parts[0].shape[:axis], ends[-1], *parts[0].shape[axis + 1 :])

    def embed(number: int, index: Index) -> Index:
        entry = index[axis]
        moved = Span(entry.length, ends[number] + 1) if isinstance(entry, Span) else None
        return (*index[:axis], moved or ends[number] + entry, *index[axis + 1 :])  # type: ignore[operator]

    def build(items: Sequence[Value]) -> Value:
        if len(items) != 2 or len(shape) > 2 or items[0].dtype is not float:
            return _assembled(w, shape, items, embed, hint)
        kind = Kind.VECTOR if len(shape) == 1 else Kind.MATRIX
        codes = [w.whole(one) for one in items]
        lone = [place for place, one in enumerate(items) if one.shape == (ONE,)]
        if lone:  # Stan appends a number to a vector, but not to another number.
            codes[lone[0]] = w.vectorised(items[lone[0]]).at((ONE,))
        code = call(("append_row", "append_col")[axis], *codes, kind=kind)
        return expression(w, code, shape, items, hint)

    return _joined(parts, build)


def scatter_add(w: Writer, value: Value, positions: Value, axis: int, length: Whole) -> Value:
    """Sum the axes that `positions` spans, from `axis` on, into one axis of this length."""
    end = axis + positions.ndim
    positions = broadcast(w, positions, value.shape[axis:end])
    shape = (*value.shape[:axis], length, *value.shape[end:])
    target, index = w.variable("totals", shape, float), w.counters(value.ndim)
    zeros = Value(shape, float, lambda index: Code("0", Kind.INT), True)
    place = target.place((*index[:axis], positions.at(index[axis:end]).as_whole(), *index[end:]))
    sums = looped(index, value.shape, [f"{place} += {as_real(value).at(index)};"])
    known = value.known and positions.known
    w.emit([*w.definition(target, zeros), *sums], [target.name], known)
    return target.value(known, "totals")
