"""Random draws in generated quantities, one event at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from slicpy.arrays import Array, literal
from slicpy.arrays.array import is_literal
from slicpy.distributions import (
    AxisMixture,
    Censored,
    Law,
    Mixture,
    Ordered,
    Plain,
    Point,
    Truncated,
)
from slicpy.distributions.catalogue.vectors import sum_to_zero_normal
from slicpy.distributions.law import all_of
from slicpy.errors import ModelError
from slicpy.stan import matrices, movement
from slicpy.stan.code import (
    Code,
    Index,
    Kind,
    Level,
    Span,
    call,
    number,
    of_whole,
    open_axes,
)
from slicpy.stan.functions import Between, Scalar
from slicpy.stan.laws import Written, as_domain, leaves, stan_name
from slicpy.stan.lines import braced, pruned
from slicpy.stan.primitives import StandIns
from slicpy.stan.samplers import COUNTS, sampler
from slicpy.stan.sizes import Shape, Whole
from slicpy.stan.values import Value, Variable, as_integer, as_real, local, shifted
from slicpy.stan.writer import Writer

TRIES, HALVINGS, ORDERED_TRIES = 20, 70, 100_000
REACH = 60  # inversion looks between -sinh(REACH) and sinh(REACH)


class Undrawable(ModelError):
    """Stan has no way to draw from a law."""


def may_overflow(law: Law) -> bool:
    return any(isinstance(one, Plain) and one.family.stan in COUNTS for one in leaves(law))


def stored_dtype(law: Law) -> type:
    return float if may_overflow(law) else law.dtype


def draw(
    written: Written, target: Variable, label: str, bound: Law, only: Value | None = None
) -> None:
    """Fill a variable, or its events where `only` holds. `bound` is the law on the real data."""
    law, w = written.law, written.values.w
    if not bound.drawable:
        raise Undrawable(
            f"this {law.name} distribution is not normalised, so Stan cannot draw from it. "
            "Give it a proper prior, or data that depend on it."
        )
    if isinstance(law, Ordered):
        _ordered(written, law, target)
        return
    batch = target.shape[: len(target.shape) - len(law.event_shape)]
    operands = _operands(written, law, batch)
    with w.loops(batch) as index:
        with w.within([]) as body:
            _event(written, law, operands, target, index)
            if may_overflow(law):
                row = [part for counter in index for part in ('", "', counter)][1:]
                message = call("print", f'"{label} overflows{" in row " * bool(row)}"', *row)
                w.emit(braced(f"if (is_nan({target.place(index)}))", [f"{message};"]))
        if only is not None:
            w.emit(braced(f"if ({only.at(index)})", pruned(body)))
        else:
            w.scope.extend(body)


def _operands(written: Written, law: Law, batch: Shape) -> list[Value | Array]:
    """Each broadcast to the batch. Literals stay as they are, since they simplify formulas."""
    w, found = written.values.w, []
    for array, rank in law.operands():
        value = written.values(array)
        value = w.vectorised(value) if rank else value
        shape = batch + value.shape[value.ndim - rank :]
        found.append(array if is_literal(array) else movement.spread(w, value, shape))
    return found


def _at(law: Law, values: StandIns, operands: Sequence[Value | Array], index: Index) -> Law:
    """The law of one event."""
    parts = [
        one if isinstance(one, Array) else values.leaf(movement.part(one, index))  # type: ignore[arg-type]
        for one in operands
    ]
    return law.with_operands(iter(parts))


def _event(
    written: Written, law: Law, operands: list[Value | Array], target: Variable, index: Index
) -> None:
    w, values = written.values.w, written.values.branch()
    law, event = _at(law, values, operands, index), target.shape[len(index) :]
    code = _expression(law, values)
    if code is None:
        drawn = w.variable("draw", event, law.dtype if event or _stays_whole(law) else float)
        w.emit([f"{drawn.declaration()};"], [drawn.name])
        _statements(law, values, drawn)
        value = drawn.value(False, "draw")
    else:
        dtype = int if code.kind in (Kind.INT, Kind.INTS) else float
        value = Value(event, dtype, lambda own: _all_of(code, own), False)
        if code.kind is Kind.INTS or (dtype is float and target.dtype is not float):
            value = w.copy(value, "draw")  # Converting it reads it more than once.
    value = value if target.dtype is float else as_integer(value)
    value = value if law.categories is None else shifted(as_integer(value), 1)
    w.emit(w.assignment(target, value, lambda own: (*index, *own)))


def _stays_whole(law: Law) -> bool:
    """Whether it is a mixture whose components Stan draws as ints."""
    if not isinstance(law, Mixture) or stored_dtype(law) is not int:
        return False
    return all(
        isinstance(one, Point) or (isinstance(one, Plain) and one.family.stan)
        for one in law.components
    )


def _all_of(code: Code, index: Index) -> Code:
    assert len(open_axes(index)) == len(index), "a draw is read once, as a whole"
    return code


def _expression(law: Law, values: StandIns) -> Code | None:
    """A draw as one expression, if there is one."""
    w = values.w
    if isinstance(law, Point):
        return w.whole(values(law.value))
    if isinstance(law, Plain | Truncated):
        code = _plain(law, values) if isinstance(law, Plain) else _truncated(law, values)
        return code or _by_function(law, values)
    if isinstance(law, Censored):
        code = _expression(law.inner, values)
        return None if code is None else _clipped(code, law, values)
    return None if isinstance(law, Mixture | AxisMixture) else _expression(law.inner, values)  # type: ignore[attr-defined]


def _by_function(law: Plain | Truncated, values: StandIns) -> Code | None:
    """A draw that takes statements, as a function of the family's arguments and any bounds."""
    inner = law.inner if isinstance(law, Truncated) else law
    if not isinstance(inner, Scalar):
        return None
    if isinstance(law, Truncated):
        low = literal(-np.inf) if law.lower is None else law.lower
        law = Between(inner, low, literal(np.inf) if law.upper is None else law.upper)
    purpose, ends = ("between", ["low", "high"]) if isinstance(law, Between) else ("inverted", [])

    def write(own: StandIns, *args: Array) -> Code:
        drawn, general = own.w.variable("draw", (), float), law.with_operands(iter(args))
        own.w.emit([f"{drawn.declaration()};"])
        if isinstance(general, Truncated):
            _by_rejection(general, own, drawn)
        else:
            _by_inversion(general, own, drawn)
        return drawn.place(())

    mark = inner.family.function(purpose, ends, write, "_rng")
    return call(f"{mark}_rng", *(values(array).at(()) for array, _ in law.operands()))


def _clipped(code: Code, law: Censored, values: StandIns) -> Code:
    for function, limit in (("fmax", law.lower), ("fmin", law.upper)):
        code = code if limit is None else call(function, code, values(limit).at(()))
    return code


def _plain(law: Plain, values: StandIns) -> Code | None:
    family, w = law.family, values.w
    name = stan_name(family)
    if not (name or family is sum_to_zero_normal):
        return None
    if any(argument is None for argument in law.arguments):
        raise Undrawable(f"{law.name} cannot be drawn from without its total, {family.total}.")
    codes = [
        w.whole(as_domain(family, parameter, values(one)))
        if isinstance(one, Array)
        else of_whole(values.length(one))
        for parameter, one in law.named.items()
    ]
    if name and not family.stan:
        codes = [number(0), number(1)]
    code = sampler(name or family.name, codes)
    rank = len(law.event_shape)
    is_int = law.dtype is int and name not in COUNTS
    code = replace(code, kind=((Kind.INT, Kind.INTS) if is_int else matrices.KINDS)[rank])
    return code if law.categories is None else of_whole(Whole.of(code.text) - 1)


def _truncated(law: Truncated, values: StandIns) -> Code | None:
    inner, lower, upper = law.inner, law.lower, law.upper
    if not law.normalised:
        return call("uniform_rng", values(lower).at(()), values(upper).at(()))  # type: ignore[arg-type]
    if not (isinstance(inner, Plain) and inner.family.symmetric and upper is None):
        return None
    centre = (inner.location_scale() or [literal(0.0)])[0]
    is_half = is_literal(centre, 0) and lower is not None and is_literal(lower, 0)
    code = _plain(inner, values) if is_half else None
    return None if code is None else call("abs", code)


def _statements(law: Law, values: StandIns, drawn: Variable) -> None:
    w = values.w
    if (code := _expression(law, values)) is not None:
        w.emit([f"{drawn.name} = {code};"])
    elif isinstance(law, Mixture):
        _mixture(law, values, drawn)
    elif isinstance(law, AxisMixture):
        chosen = _component(w, values(law.weights))
        batch = values.shape(law.weights.shape)
        operands = _operands(Written(law.inner, values, None, None), law.inner, batch)
        _statements(_at(law.inner, values, operands, (chosen,)), values, drawn)
    elif isinstance(law, Truncated):
        _by_rejection(law, values, drawn)
    elif isinstance(law, Plain):
        _by_inversion(law, values, drawn)
    else:
        _statements(law.inner, values, drawn)  # type: ignore[attr-defined]
        if isinstance(law, Censored):
            w.emit([f"{drawn.name} = {_clipped(drawn.place(()), law, values)};"])


def _component(w: Writer, weights: Value) -> Whole:
    chosen = w.symbols.new("component")
    w.emit([f"int {chosen} = categorical_rng({w.whole(as_real(weights))});"], [chosen])
    return Whole.of(chosen)


def _lines(values: StandIns, write: Callable[[StandIns], None], loops: int = 0) -> list[str]:
    """What `write` writes, for a scope of its own."""
    with values.w.within([], loops) as body:
        write(values.branch())
    return pruned(body)


def _mixture(law: Mixture, values: StandIns, drawn: Variable) -> None:
    w, weights = values.w, law.weights
    if isinstance(weights, list):
        chosen = _component(w, movement.stack(w, values.values(weights), 0))
    else:
        chosen = _component(w, values(weights))
    lines: list[str] = []
    for place, component in enumerate(law.components, 1):
        body = _lines(values, partial(_statements, component, drawn=drawn))
        lines[-1:] = braced(f"{'} else ' * (place > 1)}if ({chosen} == {place})", body)
    w.emit(lines)


def _by_rejection(law: Truncated, values: StandIns, drawn: Variable) -> None:
    """A few tries, and then inversion, which reaches any tail."""
    w, x = values.w, values.leaf(drawn.value(False, "draw"))
    limits = [x >= law.lower] if law.lower is not None else []
    limits += [x <= law.upper] if law.upper is not None else []
    is_outside = f"!({values(all_of(limits)).at(())})"
    (counter,) = w.counters(1)
    attempt = _lines(values, partial(_statements, law.inner, drawn=drawn), 1)
    w.emit([f"{drawn.name} = not_a_number();"])
    w.emit(braced(f"for ({counter} in 1:{TRIES})", braced(f"if ({is_outside})", attempt)))
    w.emit(braced(f"if ({is_outside})", _lines(values, partial(_by_inversion, law, drawn=drawn))))


def _by_inversion(law: Law, values: StandIns, drawn: Variable) -> None:
    """Bisect the distribution function, on a scale that is linear near 0 and logarithmic beyond."""
    if law.event_shape or (isinstance(law, Plain) and not (law.family.logcdf or law.family.logsf)):
        raise Undrawable(
            f"Stan cannot call the Python sampler of {law.name}. Give sl.distribution a logcdf, "
            "by which Stan can draw single numbers."
        )
    w, (counter,) = values.w, values.w.counters(1)
    level, low, high, middle = map(w.symbols.new, ("level", "left", "right", "middle"))

    def halve(values: StandIns) -> None:
        w.emit([f"real {middle} = 0.5 * ({low} + {high});"])
        tail = values(law.logcdf(values.leaf(local(call("sinh", middle))))).at(())
        choice = braced(f"if ({tail.within(Level.SUM)} < {level})", [f"{low} = {middle};"])
        w.emit(choice[:-1] + braced("} else", [f"{high} = {middle};"]))

    w.emit([f"real {level} = log(uniform_rng(0, 1));"], [level])
    w.emit([f"real {low} = -{REACH};", f"real {high} = {REACH};"])
    w.emit(braced(f"for ({counter} in 1:{HALVINGS})", _lines(values, halve, 1)))
    found = call("sinh", high)
    w.emit([f"{drawn.name} = {call('round', found) if law.dtype is int else found};"])


def _ordered(written: Written, law: Ordered, target: Variable) -> None:
    """Sort elements that are alike; else draw each vector until it is in order."""
    w, inner = written.values.w, law.inner
    batch = target.shape[: len(target.shape) - len(inner.event_shape)]
    operands = _operands(written, inner, batch)
    with w.loops(target.shape[:-1]) as row:
        (counter,) = w.counters(1)
        place = target.place((*row, Span(target.shape[-1])))
        with w.within([], 1) as body, w.loops(batch[len(row) :]) as own:
            with w.within([]) as event:
                _event(written, inner, operands, target, (*row, *own))
            w.emit(pruned(event))
        if law.is_exchangeable:
            w.emit([*pruned(body), f"{place} = sort_asc({place});"])
            return
        done = braced(f"if (is_increasing(to_vector({place})))", ["break;"])
        failure = braced(f"if ({counter} == {ORDERED_TRIES})", ['reject("no draw is in order");'])
        w.emit(braced(f"for ({counter} in 1:{ORDERED_TRIES})", [*pruned(body), *done, *failure]))
