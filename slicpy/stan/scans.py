"""A scan as a `for` loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from slicpy.arrays import Array
from slicpy.stan.elementwise import cast
from slicpy.stan.lines import looped, pruned
from slicpy.stan.movement import broadcast, part
from slicpy.stan.values import Value, Variable
from slicpy.stan.writer import Writer

Step = Callable[[list[Value], list[Value]], tuple[Sequence[Value], Sequence[Value]]]


def _carry(w: Writer, start: Value, final: Array) -> Variable:
    """A start may be smaller than what is carried. Its other lengths show in the first step."""
    own = (None,) * (final.ndim - start.ndim) + start.shape
    shape = tuple(
        n
        if n is not None and w.sizes.value(n) == length
        else w.sizes.new(length, "N_state", rank=2)
        for n, length in zip(own, final.shape)
    )
    return w.variable("state", shape, final.dtype)


def scan(
    w: Writer,
    step: Step,
    starts: Sequence[Value],
    sequences: Sequence[Value],
    finals: Sequence[Array],
    known: bool,
    backwards: bool = False,
) -> tuple[list[Value], list[Value]]:
    """The last carries, which have the types of `finals`, and the stacked outputs."""
    (length,) = w.sizes.broadcast([sequence.shape[:1] for sequence in sequences])
    carries = [_carry(w, start, final) for start, final in zip(starts, finals)]
    (counter,) = w.counters(1)
    now = length - counter + 1 if backwards else counter

    def fitted(value: Value, carry: Variable) -> Value:
        return broadcast(w, cast(w, value, carry.dtype), carry.shape)

    with w.within([], 1) as body:
        state = [carry.value(False, "state") for carry in carries]
        updates, outputs = step(state, [part(sequence, [now]) for sequence in sequences])
        records = [w.variable("history", (length, *one.shape), one.dtype) for one in outputs]
        for record, output in zip(records, outputs):
            w.emit(w.assignment(record, output, lambda index: (now, *index)))
        updates = [fitted(update, carry) for update, carry in zip(updates, carries)]
        if len(carries) > 1 or any(carry.shape for carry in carries):
            updates = [
                w.copy(update, "next") if update.variable in (None, *carries) else update
                for update in updates
            ]
        for carry, update in zip(carries, updates):
            w.emit(w.assignment(carry, update))

    lines = [f"{record.declaration()};" for record in records]
    for carry, start in zip(carries, starts):
        lines += w.definition(carry, fitted(start, carry))
    lines += looped([counter], (length,), pruned(body))
    w.emit(lines, [one.name for one in (*carries, *records)], known)
    return [c.value(known, "state") for c in carries], [r.value(known, "history") for r in records]
