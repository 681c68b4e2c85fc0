"""Stan functions made from a record's formulas: a user's density, and the mass between bounds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from slicpy.arrays import Array
from slicpy.arrays.array import Op, is_literal, node
from slicpy.arrays.axes import broadcast_shapes
from slicpy.distributions import Family, Law, Plain, Truncated
from slicpy.distributions.domains import SIZE
from slicpy.distributions.law import all_of
from slicpy.stan.code import Code, Kind, call
from slicpy.stan.inputs import Inputs
from slicpy.stan.matrices import by_event
from slicpy.stan.primitives import StandIns
from slicpy.stan.symbols import identifier
from slicpy.stan.values import Value, as_real
from slicpy.stan.writer import Passage, Writer, braced, pruned

# A call of a Stan function in the array graph. Its attribute has `node` and `value`.
STAN_CALL: Op = Op("stan_call", lambda *parts: parts[-1].node(parts[:-1]), NotImplemented)


def has_scalar_arguments(family: Family) -> bool:
    return all(not domain.rank and domain is not SIZE for domain in family.domains.values())


def _define(
    inputs: Inputs,
    name: str,
    suffix: str,
    parameters: Sequence[str],
    formula: Callable[..., tuple[Array, Array]],
) -> str:
    """`formula` gives where the function is finite, and its value there. The result is its mark."""
    w, values = inputs.w, StandIns(inputs)
    names: list[str] = []
    for parameter in parameters:
        chosen = identifier(parameter)
        while chosen in names:
            chosen = f"{chosen.rstrip('_')}_{len(names)}"
        names.append(chosen)
    w.symbols.arguments.update(names)
    kinds = [Kind.INT if suffix == "_lpmf" and not k else Kind.REAL for k in range(len(names))]
    is_finite, result = formula(*(values.leaf(_argument(*pair)) for pair in zip(names, kinds)))
    with w.within([]) as body, w.function():
        if not is_literal(is_finite, 1):
            w.emit(braced(f"if (!({values(is_finite).at(())}))", ["return negative_infinity();"]))
        w.emit([f"return {as_real(values(result)).at(())};"])
    mark = w.symbols.new(name)
    header = ", ".join(f"{kind.name.lower()} {own}" for kind, own in zip(kinds, names))
    lines = braced(f"real {mark}{suffix}({header})", pruned(body))
    w.functions.append(Passage(lines, frozenset([mark])))
    return mark


def _argument(name: str, kind: Kind) -> Value:
    dtype = int if kind is Kind.INT else float
    return Value((), dtype, lambda index: Code(name, kind), False, hint=name.rstrip("_"))


def density_function(inputs: Inputs, family: Family, suffix: str) -> str:
    def formula(x: Array, *args: Array) -> tuple[Array, Array]:
        law = family.law(*args)
        conditions = [requirement.holds for requirement in law.requirements()]
        return all_of([*conditions, law.support.contains(x)]), law.logpdf(x)

    name = f"custom_{family.name}"  # It must differ from all of Stan's own.
    return _define(inputs, name, f"_{suffix}", ["y", *family.parameters], formula)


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
    """A copy of a record, whose formulas may be replaced by Stan's."""

    def __init__(self, family: Family, inputs: Inputs) -> None:
        vars(self).update(vars(family))
        self.inputs = inputs
        self._masses: dict[tuple[bool, bool], ScalarCall] = {}

    def _bounded(self, args: list[Any], lower: Array | None, upper: Array | None) -> Law:
        law, bounds = super()._bounded(args, lower, upper), [lower, upper]
        is_short = any(b is None for b in bounds) and all(
            b is None or is_literal(b) for b in bounds
        )
        if is_short or not (self.normalised and has_scalar_arguments(self)):
            return law
        return Confined(law.inner, lower, upper)  # type: ignore[attr-defined]

    def mass(self, sides: tuple[bool, bool]) -> ScalarCall:
        def formula(*args: Array) -> tuple[Array, Array]:
            given = iter(args[len(self.parameters) :])
            bounds = [next(given) if is_given else None for is_given in sides]
            law = Truncated(Plain(self, args[: len(self.parameters)]), *bounds)
            return all_of([]), law.log_normaliser()

        if sides not in self._masses:
            ends = [end for end, is_given in zip(("low", "high"), sides) if is_given]
            where = "between" if all(sides) else "above" if sides[0] else "below"
            name = f"{self.name}_log_mass_{where}"
            mark = _define(self.inputs, name, "", [*self.parameters, *ends], formula)
            self._masses[sides] = ScalarCall(mark)
        return self._masses[sides]


class Confined(Truncated):
    """Its mass, which has cases for far tails and for infinite bounds, is a Stan function."""

    def log_normaliser(self) -> Array:
        family = self.inner.family  # type: ignore[attr-defined]
        mass = family.mass((self.lower is not None, self.upper is not None))
        return mass.node([operand.array for operand in self.operands()])
