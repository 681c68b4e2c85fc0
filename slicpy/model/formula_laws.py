"""Distributions inside the formulas of a user's own, where values are already arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from slicpy.arrays import Array, as_array
from slicpy.distributions import Family
from slicpy.errors import ModelError
from slicpy.model.expr import CONSTANT, Expr


class FormulaLaw:
    """What `sl.normal(mu, 1)` is when `mu` is an array. It has a distribution's methods."""

    def __init__(self, family: Family, args: Sequence[Any], modifiers: Mapping[str, Any]) -> None:
        if modifiers.keys() & {"n", "weights"}:
            raise ModelError("n= and weights= cannot be used inside a distribution's formulas.")
        options = {key: _lowered(value) for key, value in modifiers.items()}
        self.law = family.law(*map(_lowered, args), **options)

    @classmethod
    def of(cls, distribution: Expr) -> FormulaLaw:
        """From a distribution whose arguments were all plain numbers."""
        if not isinstance(distribution.op.source, Family):
            raise ModelError("a distribution's formulas cannot read the model. Pass values to it.")
        return cls(distribution.op.source, *distribution.arguments())

    def logpdf(self, x: Any) -> Array:
        return self.law.guarded_logpdf(as_array(x))

    def logcdf(self, x: Any) -> Array:
        return self.law.logcdf(x)

    def logsf(self, x: Any) -> Array:
        return self.law.logsf(x)


def is_in_formula(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(is_in_formula, value))
    return isinstance(value, Array | FormulaLaw)


def _lowered(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_lowered, value))
    if isinstance(value, FormulaLaw):
        return value.law
    if not isinstance(value, Expr):
        return value
    return value.attrs[0] if value.op is CONSTANT else FormulaLaw.of(value).law
