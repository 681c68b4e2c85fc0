"""From a command's options to a bound model, or to the new rows of a fit."""

from __future__ import annotations

import json
import os
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import slicpy as sl
from slicpy.cli.data import Columns, Reader
from slicpy.cli.output import tell
from slicpy.errors import ModelError, listing, suggestion
from slicpy.formulas.syntax import sides
from slicpy.language.model import program_of
from slicpy.model.columns import as_identifier
from slicpy.passes.activity import outcomes
from slicpy.prediction.columns import kind_of


def model_from(options: Namespace) -> sl.Model:
    if "~" in options.model and not os.path.exists(options.model):
        model = _from_formula(options)
    elif options.family or options.link:
        raise ModelError("--family and --link are for formulas. A .slic file has its own.")
    else:
        model = sl.parse(Path(options.model))
        values = assigned(options.set)
        names = program_of(model).statements.keys() - values.keys() - assigned(options.do).keys()
        model = model(table_from(options, options.data, names) if options.data else None, **values)
    return sl.do(model, **assigned(options.do)) if options.do else model


def _from_formula(options: Namespace) -> sl.Model:
    names = [name for side in sides(options.model) for name in side.names()]
    if not options.data:
        raise ModelError("A formula needs a data file after it.")
    table = table_from(options, options.data, names)
    model = sl.formula(options.model, table, options.family or "gaussian", link=options.link)
    return model(**assigned(options.set)) if options.set else model


def assigned(pairs: list[list[str]], labels: Collection[str] = ()) -> dict[str, Any]:
    """By the model's names. Digits that are given to one of `labels` stay a label."""
    texts = {as_identifier(name.strip()): text for name, text in pairs}
    values = {name: _value(text) for name, text in texts.items()}
    return values | {n: texts[n] for n in labels if isinstance(values.get(n), int | float)}


def _value(text: str) -> Any:
    """JSON, or else a label. A number may also be written as Python takes it, such as .5."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        is_number = not text.isdecimal() and not np.isnan(pd.to_numeric(text, errors="coerce"))
        return float(text) if is_number else text


def new_rows(options: Namespace, files: list[str], fit: sl.Fit, with_outcomes: bool) -> Columns:
    """Each column is read as the fitted one was: if 007 was a label, so is 120."""
    program = fit.resolved.program
    ignored = () if with_outcomes else outcomes(program)
    used = program.values.keys() - {*ignored, *assigned(getattr(options, "set", []))}
    labels, numbers = (used & fitted_as(fit, kind) for kind in ("text", "numbers"))
    return table_from(options, files, used, labels, numbers)


def fitted_as(fit: sl.Fit, kind: str) -> set[str]:
    """The bound names that hold "text", or those that hold "numbers"."""
    return {
        name
        for name, column in fit.resolved.program.values.items()
        if kind_of(column.values if column.categories is None else column.categories) == kind
    }


def table_from(
    options: Namespace,
    files: list[str],
    used: Collection[str],
    labels: Collection[str] = (),
    numbers: Collection[str] = (),
) -> Columns:
    orders = {name: [label.strip() for label in text.split(",")] for name, text in options.order}
    for name, order in orders.items():
        if len(set(order)) < len(order):
            raise ModelError(f"--order lists a category of '{name}' twice.")
    reader = Reader(
        used,
        [*options.labels, *labels],
        [*options.numbers, *numbers],
        orders,
        options.missing,
        options.decimal,
        options.encoding,
    )
    table = reader.read(files)
    options.lines = reader.lines if len(files) == 1 else []
    known = {*table, *map(as_identifier, table)}
    for name in [*options.labels, *options.numbers, *orders]:
        if name not in known:
            raise ModelError(f"The data have no column '{name}'. {suggestion(name, table)}")
    if not options.quiet:
        for note in [*reader.notes, *_what_was_read(reader, table)]:
            tell(note)
    return table


def _what_was_read(reader: Reader, table: Columns) -> list[str]:
    by_kind: dict[str, list[str]] = {}
    for name in filter(reader.is_used, table):
        kind = {"O": "labels", "M": "dates", "b": "Booleans"}.get(table[name].dtype.kind, "numbers")
        by_kind.setdefault(kind, []).append(name)
    parts = [f"{listing(names)} as {kind}" for kind, names in by_kind.items()]
    return [f"read {'; '.join(parts)}."] if parts else []
