"""Lays a prediction out beside the rows that it is for."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from slicpy.arrays.axes import Shape, levels_of
from slicpy.inference.summaries import summary
from slicpy.model.columns import as_identifier
from slicpy.passes.sites import Site
from slicpy.prediction.columns import row_count


def by_row(prediction: Any, names: list[str] | None) -> pd.DataFrame:
    """The rows' own columns, then each name's statistics; or a row an element, if shapes differ."""
    survey, program = prediction.carried.survey, prediction.resolved.program
    outcomes = list(dict.fromkeys(program[name].variable for name in survey.outcomes))
    names = names or outcomes or prediction.names
    shapes = {prediction.array(name).shape for name in names}
    shape: Shape = shapes.pop() if shapes else ()
    if shapes or len(shape) != 1 or levels_of(shape[0]):
        return summary(prediction, names, diagnose=False).reset_index(names="name")
    parts = [_statistics(prediction, name) for name in names]
    request = prediction.carried.request
    given = program.columns or {} if request.columns is None else request.columns
    given = {n: v for n, v in given.items() if row_count(v) == shape[0] and np.ndim(v) == 1}
    # A column such as "my dose" is also held under the model's name for it.
    aliases = {as_identifier(n) for n in given if as_identifier(n) != n} & program.values.keys()
    shown = {n: request.settings.get(as_identifier(n), v) for n, v in given.items()}
    shown = {n: _without_index(v) for n, v in shown.items() if n not in aliases}
    own = pd.DataFrame(shown, range(shape[0]))
    rows = pd.DataFrame({"row": range(1, shape[0] + 1)})
    return pd.concat([rows, own, *parts], axis=1)


def _without_index(column: Any) -> Any:
    return column.array if isinstance(column, pd.Series) else column


def _statistics(prediction: Any, name: str) -> pd.DataFrame:
    """For a categorical outcome, each category's probability."""
    site = prediction.carried.survey.resolved.sites.get(name)
    labels, values = _categories(site) if site else ((), ())
    if not len(labels):
        table = summary(prediction, [name], diagnose=False)
        return table.add_prefix(f"{name}_").reset_index(drop=True)
    hits = sum((draws[..., None] == np.array(values)).sum(0) for draws in prediction.chunks(name))
    columns = [f"P({name} = {label})" for label in labels]
    return pd.DataFrame(hits / prediction.quantities.count, columns=columns)


def _categories(site: Site) -> tuple[Any, Any]:
    """Their labels, and the number that stands for each in the draws."""
    count = site.law.categories
    levels = None if count is None else levels_of(count)
    if site.categories is not None:
        labels = levels.labels if levels else site.categories
        return labels, range(len(labels))
    numbers = levels.labels if levels else range(count or 0)
    return numbers, numbers
