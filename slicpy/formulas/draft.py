"""The model that a formula is being turned into, and the table that it reads."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from slicpy.errors import ModelError, suggestion
from slicpy.language.block import Block
from slicpy.model.columns import Column, as_identifier, read
from slicpy.model.expr import REFERENCE, Expr, caller
from slicpy.passes.activity import LIKELIHOOD, PREDICTION
from slicpy.passes.labels import as_column
from slicpy.passes.lowering import Lowering
from slicpy.passes.resolve import leaf

LONGEST_STEM = 60
_WORDS = {"^": "_pow_", ">": "_gt_", "<": "_lt_", "==": "_is_", "!": "_not_", "/": "_over_"}


def stem(text: str) -> str:
    """A readable name for part of a formula: log(x) is log_x, and I(x^2) is x_pow_2."""
    text = re.sub(r"\b(I|C|factor|as\.factor|np)[(.]", "", text)
    text = re.sub(r"[\^<>!/]|==", lambda sign: _WORDS[sign[0]], text)
    words = re.findall(r"[^\W_]+", text)
    return as_identifier("_".join(words)[:LONGEST_STEM].rstrip("_"))


class Draft:
    """Statements so far, whose values on the table can be looked at as they are added."""

    def __init__(self, table: Mapping[str, Any]) -> None:
        self.block, self.position = Block(), caller()
        self.table = dict(table)
        self.columns: dict[str, Column] = {}
        self._sources: dict[str, str] = {}
        self._taken = {*table, *map(as_identifier, table)}
        self._taken |= {
            name + suffix for name in self._taken for suffix in (LIKELIHOOD, PREDICTION)
        }
        self._leaves: dict[str, Any] = {}
        self._shared: dict[Any, Expr] = {}
        self._lower = Lowering(self._named, lambda arrays: [])

    @property
    def rows(self) -> int:
        return len(next(iter(self.columns.values())).values)

    def column(self, source: str) -> Expr:
        if source not in self.table:
            raise ModelError(
                f"The table has no column '{source}'. {suggestion(source, self.table)}"
            )
        name = as_identifier(source)
        if name != source and (name in self.table or self._sources.get(name, source) != source):
            other = self._sources.get(name, name)
            raise ModelError(
                f"The columns '{source}' and '{other}' would share a name. Rename one."
            )
        if name not in self.columns:
            self._sources[name] = source
            self.columns[name] = self._read(source)
            self._leaves[name] = leaf(self.columns[name], name)
        return self.block.read(name, self.position)

    def _read(self, source: str) -> Column:
        column = read(self.table[source], source)
        shape = column.values.shape
        if len(shape) != 1 or not shape[0]:
            raise ModelError(f"'{source}' has shape {shape}, but a formula needs a value a row.")
        if self.columns and shape[0] != self.rows:
            first = next(iter(self._sources.values()))
            raise ModelError(f"'{source}' has {shape[0]:,} rows, but '{first}' has {self.rows:,}.")
        return column

    def drop_empty_categories(self, expression: Expr) -> None:
        """As lme4 does: a baseline without rows would leave every other level unidentified."""
        import pandas as pd

        name = expression.attrs[0] if expression.op is REFERENCE else None
        column = self.columns.get(name or "")
        if name and column and column.has_own_order:
            whole = pd.Categorical.from_codes(column.values, column.categories)
            used = whole.remove_unused_categories()
            if len(used.categories) < len(whole.categories):
                source = self._sources[name]
                self.table[source] = used if column.index is None else pd.Series(used, column.index)
                self.columns[name] = read(self.table[source], source)
                self._leaves[name] = leaf(self.columns[name], name)
                self._lower.lowered.clear()

    def _named(self, name: str) -> Any:
        if name not in self._leaves:
            expression = self.block.statements[name].value
            assert expression is not None
            self._leaves[name] = as_column(self._lower(expression))
        return self._leaves[name]

    def lowered(self, expression: Expr) -> Any:
        """An expression of the columns, as an array or as labels."""
        return as_column(self._lower(expression))

    def value(self, expression: Expr) -> np.ndarray:
        return np.asarray(self.lowered(expression).value, float)

    def labels(self, size: Expr) -> list[Any]:
        return list(self.lowered(size).attrs[0].tag.labels.tolist())

    def define(self, name: str, right: Any) -> Expr:
        """Add a statement, under another name if this one is in use."""
        free, count = name, 1
        while free in self._taken:
            count += 1
            free = f"{name}_{count}"
        self._taken.add(free)
        self.block.define(free, right, self.position)
        return self.block.read(free)

    def named(self, name: str, expression: Expr) -> Expr:
        return expression if expression.op is REFERENCE else self.define(name, expression)

    def once(self, key: Any, make: Callable[[], Expr]) -> Expr:
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]
