"""Stan functions made from a record's formulas: a user's density, and masses of tails."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from slicpy.arrays import Array
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.array import Op, is_literal, node
from slicpy.arrays.axes import broadcast_shapes
from slicpy.arrays.composites import as_float
from slicpy.distributions import Family, Law, Plain, Truncated
from slicpy.distributions.domains import SIZE
from slicpy.distributions.law import all_of
from slicpy.distributions.truncation import log_mass
from slicpy.stan.code import Code, Kind, call
from slicpy.stan.inputs import Inputs
from slicpy.stan.lines import Passage, braced, pruned
from slicpy.stan.matrices import by_event
from slicpy.stan.primitives import StandIns
from slicpy.stan.symbols import identifier
from slicpy.stan.values import Value, as_real
from slicpy.stan.writer import Writer

# A call of a Stan function in the array graph. Its attribute has `node` and `value`.
STAN_CALL: Op = Op("stan_call", lambda *parts: parts[-1].node(parts[:-1]), NotImplemented)


def has_scalar_arguments(family: Family) -> bool:
    return all(not domain.rank and domain is not SIZE for domain in family.domains.values())


def define(
    inputs: Inputs, name: str, suffix: str, parameters: Sequence[str], write: Callable[..., Code]
) -> str:
    """A function of scalars; `write(values, *arguments)` gives what it returns. Gives its mark."""
    w, values = inputs.w, StandIns(inputs)
    names: list[str] = []
    for parameter in parameters:
        chosen = identifier(parameter)
        while chosen in names:
            chosen = f"{chosen.rstrip('_')}_{len(names)}"
        names.append(chosen)
    w.symbols.arguments.update(names)
    kinds = [Kind.INT if suffix == "_lpmf" and not k else Kind.REAL for k in range(len(names))]
    arguments = [values.leaf(_argument(*pair)) for pair in zip(names, kinds)]
    with w.within([]) as body, w.function():
        w.emit([f"return {write(values, *arguments)};"])
    mark = w.symbols.new(name)
    header = ", ".join(f"{kind.name.lower()} {own}" for kind, own in zip(kinds, names))
    lines = braced(f"real {mark}{suffix}({header})", pruned(body))
    w.functions.append(Passage([*lines, ""], frozenset([mark])))
    return mark


def _by_cases(values: StandIns, result: Array) -> Code:
    """Each case of a selection returns early, so that nothing is computed where it is invalid."""
    w = values.w
    while result.op is ops.where:
        condition, chosen, result = result.inputs
        test = values(condition).at(())
        with w.within([]) as body:
            w.emit([f"return {_by_cases(values.branch(), chosen)};"])
        w.emit(braced(f"if ({test})", pruned(body)))
    return values(result).at(())


def _argument(name: str, kind: Kind) -> Value:
    dtype = int if kind is Kind.INT else float
    return Value((), dtype, lambda index: Code(name, kind), False, hint=name.rstrip("_"))


def density_function(inputs: Inputs, family: Family, suffix: str) -> str:
    def write(values: StandIns, x: Array, *args: Array) -> Code:
        law = family.law(*args)
        is_valid = all_of([*(one.holds for one in law.requirements()), law.support.contains(x)])
        if not is_literal(is_valid, 1):
            test = f"if (!({values(is_valid).at(())}))"
            values.w.emit(braced(test, ["return negative_infinity();"]))
        return _by_cases(values, law.logpdf(x))

    name = f"custom_{family.name}"  # It must differ from all of Stan's own.
    return define(inputs, name, f"_{suffix}", ["y", *family.parameters], write)


@dataclass(frozen=True)
class ScalarCall:
    mark: str

    def node(self, operands: Sequence[Array]) -> Array:
        shape = broadcast_shapes(*[operand.shape for operand in operands])
        return node(STAN_CALL, operands, (self,), shape, float)

    def value(self, w: Writer, *operands: Value) -> Value:
        scalars = [(as_real(operand), 0) for operand in operands]
        return by_event(w, partial(call, self.mark), scalars, (), "log_mass")


class StanFamily(Family):
    """A copy of a record, whose formulas may be replaced by Stan functions."""

    def __init__(self, family: Family, inputs: Inputs) -> None:
        vars(self).update(vars(family))
        self.inputs = inputs
        self._marks: dict[str, str] = {}

    def function(
        self, purpose: str, extra: Sequence[str], write: Callable[..., Code], suffix: str = ""
    ) -> str:
        """The mark of a function of the family's arguments and the `extra` ones."""
        if purpose not in self._marks:
            name, parameters = f"{self.name}_{purpose}", [*self.parameters, *extra]
            self._marks[purpose] = define(self.inputs, name, suffix, parameters, write)
        return self._marks[purpose]

    def _unbounded(self, args: list[Any]) -> Law:
        law = super()._unbounded(args)
        assert isinstance(law, Plain)
        is_scalar = has_scalar_arguments(self) and self.normalised and not law.event_shape
        return Scalar(law.family, law.arguments, law.conditions) if is_scalar else law

    def _bounded(self, args: list[Any], lower: Array | None, upper: Array | None) -> Law:
        law = self._unbounded(args)
        if isinstance(law, Scalar) and lower is not None and upper is not None:
            return Between(law, lower, upper)
        return super()._bounded(args, lower, upper)


class Scalar(Plain):
    """Its tails, which have cases for the ends of the support, are Stan functions."""

    family: StanFamily

    def with_operands(self, arrays: Iterator[Array]) -> Law:
        return Scalar(self.family, [next(arrays) for _ in self.arguments])

    def log_tail(self, x: Array, above: bool, closed: bool) -> Array:
        if is_literal(x) or x is (self.location_scale() or [None])[0]:
            return super().log_tail(x, above, closed)

        def write(values: StandIns, *args: Array) -> Code:
            return _by_cases(
                values, Plain(self.family, args[:-1]).log_tail(args[-1], above, closed)
            )

        purpose = f"log_{'at_or_' * (closed and self.dtype is int)}{'above' if above else 'below'}"
        return ScalarCall(self.family.function(purpose, ["x"], write)).node([*self.arguments, x])


class Between(Truncated):
    """Its mass, taken from the tail in which it does not cancel, is a Stan function."""

    inner: Scalar

    def _log_mass(self, lower: Any, upper: Any) -> Array:
        family = self.inner.family

        def write(values: StandIns, *args: Array) -> Code:
            return values(log_mass(Scalar(family, args[:-2]), args[-2], args[-1])).at(())

        mark = family.function("log_between", ["low", "high"], write)
        return ScalarCall(mark).node([*self.inner.arguments, lower, upper])

    def log_normaliser(self) -> Array:
        return self._log_mass(self.lower, self.upper)

    def logcdf(self, x: Any) -> Array:
        return ops.minimum(self._log_mass(self.lower, as_float(x)) - self.log_normaliser(), 0.0)
