"""Turns a formula's columns and calls into expressions of the model."""

from __future__ import annotations

import inspect
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from slicpy.arrays import FUNCTIONS
from slicpy.arrays.functions import TOPICS
from slicpy.errors import ModelError, blame, first_fault, nearest
from slicpy.formulas.bases import BASES
from slicpy.formulas.draft import Draft, stem
from slicpy.formulas.syntax import Tree
from slicpy.language.vocabulary import interaction
from slicpy.model.expr import Expr, as_expr, call
from slicpy.passes.labels import Coded

CONSTANTS = {"TRUE": True, "True": True, "T": True, "FALSE": False, "False": False, "F": False}
CONSTANTS |= {"pi": math.pi, "Inf": math.inf}  # type: ignore[dict-item]
FACTOR_CALLS = ("factor", "as.factor", "C", "relevel")
OPERATORS = {
    "+": "add", "-": "subtract", "*": "multiply", "/": "divide", "^": "power", "%%": "remainder",
    "%/%": "floor_divide", "%in%": "isin", "==": "equal", "!=": "not_equal", "<": "less",
    "<=": "less_equal", ">": "greater", ">=": "greater_equal", "&": "logical_and",
    "&&": "logical_and", "|": "logical_or", "||": "logical_or",
}  # fmt: skip
PREFIXES = {"-": "negative", "+": "positive", "!": "logical_not"}
R_NAMES = {
    "ifelse": "where", "pmin": "minimum", "pmax": "maximum", "plogis": "expit", "qlogis": "logit",
    "pnorm": "ndtr", "qnorm": "ndtri", "ceiling": "ceil", "lgamma": "gammaln", "asin": "arcsin",
    "acos": "arccos", "atan": "arctan", "asinh": "arcsinh", "acosh": "arccosh", "atanh": "arctanh",
}  # fmt: skip
SUMMARIES = ("mean", "median", "min", "max", "sum", "std", "quantile")


def _from_table(name: str) -> Callable[..., Expr]:
    return lambda *args, **kwargs: call(FUNCTIONS[name], *args, **kwargs)


def _number(x: Any) -> Any:
    """A power of integers could overflow, or be refused for a negative exponent."""
    return float(x) if isinstance(x, int) else x


def _log(x: Any, base: Any = None) -> Any:
    return np.log(as_expr(x)) if base is None else np.log(as_expr(x)) / np.log(as_expr(base))


def _scale(x: Any, center: Any = True, scale: Any = True) -> Any:
    if center is True and scale is True:
        return (x - x.mean()) / x.std(ddof=1)
    if center is not False:
        x = x - (x.mean() if center is True else center)
    if scale is True:  # about the chosen centre, as in R
        scale = np.sqrt((x**2.0).sum() / (np.ones_like(x).sum() - 1))
    return x if scale is False else x / scale


_OF_LANGUAGE = {
    name: _from_table(R_NAMES.get(name, name))
    for name in [*TOPICS["Element by element"], *SUMMARIES, *R_NAMES]
}
_OF_R: dict[str, Any] = {
    "I": lambda x: x,
    "c": lambda *items: list(items),
    "interaction": interaction,
    "log": _log,
    "scale": _scale,
    "center": lambda x: x - x.mean(),
    "sd": lambda x: x.std(ddof=1),
    "var": lambda x: x.var(ddof=1),
    "as.numeric": lambda x: 1.0 * x,
    "as.integer": lambda x: np.trunc(1.0 * x),
}
CALLS: dict[str, Callable[..., Any]] = _OF_LANGUAGE | _OF_R


@dataclass(frozen=True)
class Variable:
    """A factor, a numeric column, or a basis of several columns."""

    name: str
    value: Any
    is_factor: bool = False
    baseline: Any = None
    width: int | None = None

    def columns(self) -> list[Any]:
        if self.width is None:
            return [self.value]
        return [self.value[:, place] for place in range(self.width)]


class Variables:
    """Each variable is computed and named once, however many terms it is in."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self._found: dict[Tree, Variable] = {}

    def __getitem__(self, tree: Tree) -> Variable:
        if tree not in self._found:
            with blame(None if tree.kind == "name" else str(tree), None):
                self._found[tree] = self._variable(tree)
        return self._found[tree]

    def is_factor(self, tree: Tree) -> bool:
        """For a predictor. Dates are neither numbers nor factors until the formula says so."""
        variable, lowered = self[tree], self.draft.lowered(self[tree].value)
        if isinstance(lowered, Coded) and not tree.is_call(*FACTOR_CALLS):
            is_dated = lowered.categories.dtype.kind in "Mm" or hasattr(
                lowered.categories[0], "day"
            )
            if is_dated and not lowered.has_own_order:
                raise ModelError(
                    f"'{tree}' holds dates. Convert them to numbers, such as days since the "
                    f"first; or write factor({tree}) for one effect a date."
                )
        return variable.is_factor

    def _variable(self, tree: Tree) -> Variable:
        draft, inner, baseline = self.draft, tree, None
        while inner.is_call(*FACTOR_CALLS):
            inner, chosen = self._factor_arguments(inner)
            baseline = chosen if baseline is None else baseline
        expression = self.expression(inner)
        draft.drop_empty_categories(expression)
        value = draft.named(_name(inner), expression)
        lowered = self.checked(value, inner)
        is_factor = inner is not tree or isinstance(lowered, Coded) or lowered.dtype is bool
        width = int(lowered.shape[1]) if len(lowered.shape) > 1 else None
        if is_factor and width is not None:
            raise ModelError("a factor must be a single column.")
        return Variable(value.attrs[0], value, is_factor, baseline, width)

    def _factor_arguments(self, tree: Tree) -> tuple[Tree, Any]:
        """The column and the baseline of factor(f), relevel(f, "b") or C(f, Treatment("b"))."""
        column, *options = tree.parts or [tree]
        option = options[0] if len(options) == 1 else None
        if option and option.is_call("Treatment") and len(option.parts) == 1:
            option = option.parts[0]
        if option and option.kind == "keyword" and option.value in ("ref", "reference"):
            option = option.parts[0]
        if column is tree or (options and not (option and option.kind in ("string", "number"))):
            raise ModelError(
                'write factor(column), or relevel(column, "label") to choose the baseline. '
                "To set the order of all levels, make the column a categorical."
            )
        return column, option.value if option else None

    def checked(self, expression: Expr, tree: Tree) -> Any:
        """What it is on the table, where it must have a finite value for each row."""
        lowered = self.draft.lowered(expression)
        if not lowered.shape or lowered.shape[0] != self.draft.rows:
            raise ModelError(f"{tree} must have a value for each row of the table.")
        if not isinstance(lowered, Coded) and (faulty := ~np.isfinite(lowered.value)).any():
            fault = first_fault(faulty, lowered.value)
            raise ModelError(f"{tree} {fault}, but it must be finite. Drop or correct such rows.")
        return lowered

    def expression(self, tree: Tree) -> Expr:
        if not any(name not in CONSTANTS or name in self.draft.table for name in tree.names()):
            raise ModelError(f"{tree} must use a column of the table.")
        return as_expr(self._evaluate(tree))

    def _evaluate(self, tree: Tree) -> Any:
        match tree.kind:
            case "name" if tree.value in CONSTANTS and tree.value not in self.draft.table:
                return CONSTANTS[tree.value]
            case "name":
                return self.draft.column(tree.value)
            case "brackets":
                return self._evaluate(tree.parts[0])
            case "call":
                return self._call(tree)
            case "prefix":
                operand = self._evaluate(tree.parts[0])
                if tree.value == "-" and isinstance(operand, int | float):
                    return -operand
                return call(FUNCTIONS[PREFIXES[tree.value]], operand)
            case "chain":
                return self._chain(tree)
        return tree.value

    def _chain(self, tree: Tree) -> Expr:
        result = self._evaluate(tree.parts[0])
        for operator, part in zip(tree.value, tree.parts[1:]):
            if operator not in OPERATORS:
                raise ModelError(f"{tree} cannot stand inside a call. For a product write a * b.")
            right = self._evaluate(part)
            right = _number(right) if operator == "^" else right
            result = call(FUNCTIONS[OPERATORS[operator]], result, right)
        return result

    def _call(self, tree: Tree) -> Any:
        name = re.sub(r"^(np|numpy)\.", "", tree.value)
        if name not in CALLS and name not in BASES:
            raise ModelError(_unknown_function(name))
        args = [self._evaluate(part) for part in tree.parts if part.kind != "keyword"]
        keywords = [part for part in tree.parts if part.kind == "keyword"]
        kwargs = {part.value.replace(".", "_"): self._evaluate(part.parts[0]) for part in keywords}
        kwargs.pop("na_rm", None)  # There are no missing values to remove.
        try:
            if name not in BASES:
                return CALLS[name](*args, **kwargs)
            column = self.draft.named(stem(str(tree.parts[0])), as_expr(args[0]))
            self.checked(1.0 * column, tree.parts[0])
            return BASES[name](self.draft, _name(tree), column, *args[1:], **kwargs)
        except (TypeError, AttributeError, IndexError):
            usage = list(inspect.signature((CALLS | BASES)[name]).parameters)
            usage = usage[2:] if name in BASES else usage
            raise ModelError(f"{name} takes ({', '.join(usage)}), with a column first.") from None


def _name(tree: Tree) -> str:
    return stem(f"{tree.value}_{tree.parts[0]}" if tree.is_call(*BASES) else str(tree))


def _unknown_function(name: str) -> str:
    if name in (*FACTOR_CALLS, "offset", "cbind"):
        return f"{name}(...) cannot stand here, or inside another call."
    match = nearest(name, [*CALLS, *BASES, *FACTOR_CALLS, "offset"])
    repair = f"Did you mean '{match}'?" if match else "Compute the column in the table first."
    return f"a formula has no function '{name}', and runs no Python. {repair}"
