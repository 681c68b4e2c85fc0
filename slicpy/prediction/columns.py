"""Reads the columns of a new table in the terms of the fitted ones."""

from __future__ import annotations

import datetime
from dataclasses import replace
from typing import Any

import numpy as np

from slicpy.errors import ModelError, listing
from slicpy.model.columns import Column, factorise, read
from slicpy.passes.labels import locate


def kind_of(labels: np.ndarray) -> str:
    first = labels.flat[0] if labels.size else 0
    if isinstance(first, str | bytes):
        return "text"
    return "dates" if isinstance(first, np.datetime64 | datetime.date) else "numbers"


def read_like(value: Any, fitted: Column | None, name: str) -> Column:
    """A column whose categories, if the fitted one has any, begin with those."""
    column = read(value, name)
    if fitted is None:
        return column
    new, old = (c.values if c.categories is None else c.categories for c in (column, fitted))
    if column.values.size and kind_of(new) != kind_of(old):
        raise ModelError(
            f"the new table has {kind_of(new)} ({listing(new.flat[:3])}), but the model was "
            f"fitted to {kind_of(old)} ({listing(old.flat[:3])}). Convert the column.",
            name,
        )
    if fitted.categories is None:
        return replace(column, values=column.decoded(), categories=None, has_own_order=False)
    if column.categories is None:
        labels, codes = factorise(column.values)
    else:
        labels, codes = column.categories, column.values
    codes, categories = recoded(codes, labels, old)
    return replace(column, values=codes, categories=categories, has_own_order=fitted.has_own_order)


def recoded(
    codes: np.ndarray, labels: np.ndarray, first: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The same column, as codes into `first` followed by the other labels that it uses."""
    if first.dtype.kind == "M":
        labels = labels.astype(first.dtype)
    places = locate(labels, first)
    is_new = (places < 0) & (np.bincount(codes.ravel(), minlength=len(labels)) > 0)
    places[is_new] = len(first) + np.arange(is_new.sum())
    return places[codes], joined(first, labels[is_new])


def joined(labels: np.ndarray, more: np.ndarray) -> np.ndarray:
    return np.concatenate([labels, more]) if len(more) else labels


def row_count(column: Any) -> int | None:
    has_rows = (
        hasattr(column, "__len__")
        and getattr(column, "ndim", None) != 0
        and not isinstance(column, str | dict)
    )
    return len(column) if has_rows else None
