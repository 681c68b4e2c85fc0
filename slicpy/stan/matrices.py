"""Operations on whole vectors and matrices: summaries, products and factorisations."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from slicpy.stan.code import (
    Code,
    Index,
    Kind,
    Level,
    NeedsLoop,
    Span,
    call,
    everything,
    infix,
    single,
    transposed,
)
from slicpy.stan.movement import move_axis, reshape, spread, transpose
from slicpy.stan.sizes import Shape, product
from slicpy.stan.values import HEAVY, Value, as_real, both_ways
from slicpy.stan.writer import Writer

KINDS = (Kind.REAL, Kind.VECTOR, Kind.MATRIX)


def by_event(
    w: Writer,
    form: Callable[..., Code],
    operands: Sequence[tuple[Value, int]],
    event: Shape,
    hint: str,
    dtype: type = float,
) -> Value:
    """Apply a Stan function to the last axes of each operand, so many of them as its rank."""
    batch = w.sizes.broadcast([x.shape[: x.ndim - rank] for x, rank in operands])
    events = [x.shape[x.ndim - rank :] for x, rank in operands]
    ready = [w.vectorised(x) if rank else x for x, rank in operands]
    ready = [spread(w, x, batch + own) for x, own in zip(ready, events)]

    def at(index: Index) -> Code:
        leading = single(index[: len(batch)])
        for entry, length in zip(index[len(batch) :], event):
            if not (isinstance(entry, Span) and w.sizes.same(entry.length, length)):
                raise NeedsLoop
        return form(*(x.full((*leading, *everything(own))) for x, own in zip(ready, events)))

    known, cost = all(x.known for x, _ in operands), HEAVY + sum(x.cost for x, _ in operands)
    result = Value(batch + event, dtype, at, known, cost, hint)
    return w.vectorised(result) if event else result


def applied(w: Writer, function: str, x: Value, rank: int, event: Shape) -> Value:
    def form(code: Code) -> Code:
        return call(function, code, kind=KINDS[len(event)])

    return by_event(w, form, [(as_real(x), rank)], event, f"{function}_{x.hint}")


def axes_last(w: Writer, x: Value, axes: Sequence[int]) -> Value:
    """With these axes merged into a last one."""
    x = transpose(x, [*(axis for axis in range(x.ndim) if axis not in axes), *axes])
    rest = x.ndim - len(axes)
    return reshape(w, x, (*x.shape[:rest], product(x.shape[rest:])))


def reduced(w: Writer, function: str, x: Value, axes: Sequence[int]) -> Value:
    """For a summary that may be taken an axis at a time, such as a sum. Ints stay ints."""

    def build(x: Value) -> Value:
        is_real, hint = x.dtype is float, f"{function}_{x.hint}"
        rest = list(axes)
        if is_real and rest[-2:] == [x.ndim - 2, x.ndim - 1]:
            x, rest = applied(w, function, x, 2, ()), rest[:-2]
        kind, dtype = (Kind.REAL, float) if is_real else (Kind.INT, int)
        for axis in reversed(rest):
            last = [(move_axis(x, axis, x.ndim - 1), 1)]
            x = by_event(w, lambda code: call(function, code, kind=kind), last, (), hint, dtype)
        return x

    return both_ways(x, build)


def along(w: Writer, function: str, x: Value, axis: int) -> Value:
    """For a function from vectors to vectors."""
    last = move_axis(x, axis, x.ndim - 1)
    return move_axis(applied(w, function, last, 1, last.shape[-1:]), x.ndim - 1, axis)


def _columns(w: Writer, a: Value, b: Value) -> tuple[int, Shape]:
    """The rank of the right operand of a product, and the shape of the product's last axes."""
    w.sizes.unify(a.shape[-1], b.shape[max(b.ndim - 2, 0)])
    return min(b.ndim, 2), (*a.shape[-2:-1], *b.shape[1:][-1:])


def matmul(w: Writer, a: Value, b: Value) -> Value:
    a, b = as_real(a), as_real(b)
    rank, event = _columns(w, a, b)

    def form(left: Code, right: Code) -> Code:
        if not event:
            return call("dot_product", left, right)
        if a.ndim == 1:
            return transposed(infix(transposed(left), "*", right, Level.PRODUCT, Kind.ROW))
        return infix(left, "*", right, Level.PRODUCT, KINDS[rank])

    result = by_event(w, form, [(a, min(a.ndim, 2)), (b, rank)], event, "product")
    return replace(result, origin=("matmul", (a, b)))


def solve(w: Writer, a: Value, b: Value, lower: bool | None = None) -> Value:
    """`lower` says which triangle is read, or is None for the whole matrix."""
    w.sizes.unify(*a.shape[-2:])
    rank, event = _columns(w, a, b)

    def form(left: Code, right: Code) -> Code:
        if lower is False:
            row = call("mdivide_right_tri_low", transposed(right), transposed(left))
            return transposed(replace(row, kind=Kind.ROW if rank == 1 else Kind.MATRIX))
        function = "mdivide_left_tri_low" if lower else "mdivide_left"
        return call(function, left, right, kind=KINDS[rank])

    return by_event(w, form, [(as_real(a), 2), (as_real(b), rank)], event, "solution")


def cholesky(w: Writer, a: Value) -> Value:
    w.sizes.unify(*a.shape[-2:])
    return replace(applied(w, "cholesky_decompose", a, 2, a.shape[-2:]), hint="factor")
