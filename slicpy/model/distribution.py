"""A distribution as a node of the model graph, and what `~` makes of it."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol

from slicpy.arrays.surface import Function
from slicpy.distributions import Family
from slicpy.errors import TraceError, suggestion
from slicpy.model.expr import LAW_METHODS, Expr, call, caller, keyword, template
from slicpy.model.formula_laws import FormulaLaw, is_in_formula

FACTOR = keyword("factor")


@dataclass(frozen=True, eq=False)
class FamilyCall(Function):
    """The `op` of a distribution. Its arguments are positional; its keywords are the modifiers."""

    @property
    def family(self) -> Family:
        return self.source  # type: ignore[return-value]


class Distribution(Expr):
    """A distribution, or a factor, with its arguments. Put `~` before it to make a statement."""

    __slots__ = ()

    def __invert__(self) -> Tilde:
        return Tilde(self)

    def logpdf(self, x: Any) -> Expr:
        """The log density, or log mass, of each element of `x`."""
        return self._method("logpdf", x)

    def logcdf(self, x: Any) -> Expr:
        """The log probability of a value at or below `x`."""
        return self._method("logcdf", x)

    def logsf(self, x: Any) -> Expr:
        """The log probability of a value above `x`."""
        return self._method("logsf", x)

    def _method(self, name: str, x: Any) -> Any:
        if is_in_formula(x):
            return getattr(FormulaLaw.of(self), name)(x)
        return call(LAW_METHODS[name], self, x)

    @property
    def family(self) -> Family:
        """Its record, with `.name`, `.parameters` and `.location_scale`. A factor has none."""
        if not isinstance(self.op, FamilyCall):
            raise TraceError("A factor has no family. Check statement.is_random first.")
        return self.op.family

    @property
    def parameters(self) -> dict[str, Any]:
        """Its arguments by name, as they were written."""
        return dict(zip(self.family.parameters, self.arguments()[0]))

    @property
    def modifiers(self) -> dict[str, Any]:
        """Those of `n`, `lower`, `upper`, `ordered` and `weights` that were given."""
        return self.arguments()[1]

    def with_parameters(self, **parameters: Any) -> Distribution:
        """The same distribution, with some of its arguments replaced by name."""
        for name in parameters.keys() - set(known := self.family.parameters):
            raise TraceError(f"{self.op.name} has no '{name}'. {suggestion(name, known)}")
        return self.with_arguments(*(self.parameters | parameters).values())

    def with_arguments(self, *args: Any, **modifiers: Any) -> Distribution:
        """The same family with other arguments. Modifiers that are not given are kept."""
        return distribution(self.op, args, self.arguments()[1] | modifiers)

    def _as_argument(self, function: Function) -> Expr:
        takes_laws = isinstance(function, FamilyCall) and function.name in TAKE_DISTRIBUTIONS
        if self.op is FACTOR or not (takes_laws or function in LAW_METHODS.values()):
            name = self.op.name
            self._refuse(
                f"this {name} is a distribution, not a value. Give it a name with its ~, as in "
                f"m.x = ~sl.{name}(...), and then use m.x."
            )
        return self


TAKE_DISTRIBUTIONS = {"mixture", "censored", "interval_censored"}


def distribution(op: Function, args: Any, modifiers: dict[str, Any]) -> Distribution:
    return Distribution(op, *template(op, args, modifiers))


class Block(Protocol):
    """What `~` needs from the `with` block that is being traced."""

    unassigned: dict[Tilde, None]

    def observe(self, target: Expr, key: Any, tilde: Tilde) -> None: ...


open_block: ContextVar[Block | None] = ContextVar("open_block", default=None)


def _not_a_value() -> Callable[..., NoReturn]:
    return lambda self, *args, **kwargs: self._as_argument(None)


class Tilde:
    """The right side of a statement, from its `~` until it is assigned to a name."""

    def __init__(self, source: Any) -> None:
        self.source, self.position = source, caller()
        self._block = open_block.get()
        if self._block is not None:
            self._block.unassigned[self] = None

    def assigned(self) -> Tilde:
        if self._block is not None:
            self._block.unassigned.pop(self, None)
        return self

    def observe(self, target: Expr, key: Any) -> None:
        block = open_block.get()
        if block is None:
            message = "A slice can be observed only in a block: use `with sl.revise(model) as m:`."
            raise TraceError(message, position=self.position)
        block.observe(target, key, self.assigned())

    def _as_argument(self, function: Function | None) -> NoReturn:
        raise TraceError(
            "This ~ is not assigned to the model. Give it a statement of its own, as in "
            "m.x = ~sl.normal(0, 1), and then use m.x. The components of a mixture take no ~.",
            position=self.position,
        )

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _not_a_value()
    __truediv__ = __rtruediv__ = __pow__ = __rpow__ = __matmul__ = __rmatmul__ = _not_a_value()
    __getitem__ = __array__ = __float__ = __lt__ = __gt__ = __le__ = __ge__ = _not_a_value()
