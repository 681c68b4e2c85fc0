"""The model block: a `~` where Stan has the distribution, and else additions to `target`."""

from __future__ import annotations

from collections.abc import Sequence

from slicpy.arrays import arithmetic as ops
from slicpy.arrays.movement import broadcast as broadcast_array
from slicpy.distributions import Law, Ordered, Plain, Truncated
from slicpy.distributions.catalogue.real import flat
from slicpy.distributions.supports import Circle
from slicpy.stan.code import Code, Index, Kind, call, everything, open_axes
from slicpy.stan.elementwise import elementwise
from slicpy.stan.functions import STAN_CALL
from slicpy.stan.idioms import idiomatic
from slicpy.stan.laws import Density, Written, density_of
from slicpy.stan.movement import broadcast, spread
from slicpy.stan.regressions import as_glm
from slicpy.stan.sizes import ONE, product
from slicpy.stan.values import Value, as_real, of_size
from slicpy.stan.writer import Writer


def pointwise(written: Written, x: Value, gaps: Value | None) -> Value:
    """One weighted term an event, constants included. An event in `gaps` counts nothing."""
    values, value = written.values, written.values.leaf(x)
    terms = idiomatic(written.law.logpdf(value), value, written.law.support)
    terms = broadcast_array(terms, value.shape[: value.ndim - len(written.law.event_shape)])
    if written.weights is not None:
        terms = ops.masked_multiply(written.weights, terms)
    return values(terms if gaps is None else ops.where(values.leaf(gaps), 0.0, terms))


def add_sum(w: Writer, terms: Value) -> None:
    def statement(index: Index) -> str:
        code = as_real(terms).full(index)
        return f"target += {code if code.is_scalar else call('sum', code)};"

    w.emit(w.each(terms.shape, statement))


def _unwrapped(law: Law) -> tuple[Law, Law]:
    """The law without its order, and that without its bounds."""
    law = law.inner if isinstance(law, Ordered) else law
    return law, law.inner if isinstance(law, Truncated) else law


def is_tilde(written: Written, gaps: Value | None) -> bool:
    """Whether the density is one of Stan's sampling statements, and not a sum of terms."""
    is_whole = gaps is None and written.weights is None
    return is_whole and density_of(_unwrapped(written.law)[1]) is not None


def add_density(written: Written, x: Value, gaps: Value | None) -> None:
    w, (law, inner) = written.values.w, _unwrapped(written.law)
    density = density_of(inner)
    if isinstance(inner, Plain) and inner.family is flat:
        return
    if density is None or not is_tilde(written, gaps):
        add_sum(w, pointwise(written, x, gaps))
        return
    assert isinstance(inner, Plain)
    args = [written.values(inner.named[name]) for name in density.parameters]
    _tilde(w, density, density.operands(w, x, *args))
    if isinstance(law, Truncated) and not _is_constant(written, law):
        mass = written.values(law.log_normaliser())
        own = (ONE,) * (x.ndim - mass.ndim) + mass.shape
        count = product(n for n, m in zip(x.shape, own) if w.sizes.is_stretched(m, n))
        term = elementwise(w, ops.multiply, of_size(count * -1), mass)
        add_sum(w, elementwise(w, ops.negative, mass) if count == ONE else term)


def add_as_tilde(written: Written, x: Value) -> bool:
    """Write the factor `distribution.logpdf(x)` as a `~`, if that is the same. Says whether it is.

    Stan rejects reals outside a support, except angles, which it takes in any range.
    """
    law, value = written.law, written.values.leaf(x)
    if x.cost or law.dtype is not float or isinstance(law.support, Circle) or written.n is not None:
        return False
    density = law.logpdf(value)
    is_stans = density.op is STAN_CALL and is_tilde(written, None)
    if not is_stans or density.shape + law.event_shape != value.shape:
        return False
    written.fit(x)
    add_density(written, x, None)
    return True


def _is_constant(written: Written, law: Truncated) -> bool:
    """Whether the mass between the bounds is the same in every draw."""
    is_known = all(written.values(array).known for array, _ in law.operands())
    return is_known or law.log_normaliser().known


def _tilde(w: Writer, density: Density, operands: list[tuple[Value, int]]) -> None:
    events = [x.shape[x.ndim - rank :] for x, rank in operands]
    batch = w.sizes.broadcast([x.shape[: x.ndim - rank] for x, rank in operands])
    rank, args = operands[0][1], operands[1:]
    if glm := as_glm(w, density.name, *(one for one, _ in operands)):
        w.emit([f"{w.whole(operands[0][0])} ~ {glm};"])
        return
    if line := _at_once(w, density, operands):
        w.emit([line])
        return
    by_rows = density.is_vectorised and not rank and all(r in (0, a.ndim) for a, r in args)
    ready = [w.vectorised(one) if r or (by_rows and one.ndim == 1) else one for one, r in operands]
    ready = [spread(w, one, batch + event) for one, event in zip(ready, events)]
    is_ordinal = density.family.categories is not None

    def statement(index: Index) -> str:
        codes = []
        for place, (one, event) in enumerate(zip(ready, events)):
            if event and open_axes(index):  # the same for all rows
                codes.append(one.full((ONE,) * len(index) + everything(event)))
            elif event or place == 0 or is_ordinal:
                codes.append(one.full(index + everything(event)))
            else:
                codes.append(one.at(index))
        return _sampled(density.name, codes[0], density.arguments(codes[1:]))

    w.emit(w.each(batch, statement, most=int(by_rows)))


def _sampled(name: str, x: Code, args: Sequence[object]) -> str:
    return f"{x} ~ {call(name, *args)};"


def _at_once(w: Writer, density: Density, operands: list[tuple[Value, int]]) -> str | None:
    """A matrix with scalar arguments, or vectors that share one matrix."""
    (x, rank), args = operands[0], operands[1:]
    if not density.is_vectorised or x.ndim != 2 or x.dtype is not float:
        return None
    if not rank and not any(one.shape for one, _ in args):
        codes = [one.at(()) for one, _ in args]
        return _sampled(density.name, call("to_vector", w.whole(x)), density.arguments(codes))
    is_shared = all(one.ndim == r or r == 1 for one, r in args)
    if not (density.name.startswith("multi_") and is_shared):
        return None

    def rows(value: Value) -> Code:
        if value.ndim == 1:
            return w.whole(value)
        if value.variable is None or not value.variable.rows:
            value = w.copy(broadcast(w, value, x.shape), f"{value.hint}_rows", rows=True)
        return Code(value.variable.name, Kind.MATRIX)  # type: ignore[union-attr]

    return _sampled(density.name, rows(x), [rows(a) if r == 1 else w.whole(a) for a, r in args])
