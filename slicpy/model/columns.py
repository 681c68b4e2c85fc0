"""Reads the user's values and tables into checked, private arrays."""

from __future__ import annotations

import copy
import sys
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from slicpy.errors import ModelError, first_fault

LARGEST_INTEGER = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class Column:
    """A bound value, of any shape.

    Attributes:
        values: float64, int64 or Boolean. With `categories`, they are positions among those.
        categories: The labels of text, dates or a categorical.
        has_own_order: Whether the user chose the categories' order, by making a categorical.
        missing: Where a masked array was masked.
        index: The pandas index or the keys that the value came with.
    """

    values: np.ndarray
    categories: np.ndarray | None = None
    has_own_order: bool = False
    missing: np.ndarray | None = None
    index: Any = None

    @property
    def is_keyed(self) -> bool:
        """Whether it has keys or an index other than pandas' own count of the rows."""
        if not _is_pandas(self.index, "RangeIndex"):
            return self.index is not None
        return (self.index.start, self.index.step, self.index.name) != (0, 1, None)

    def decoded(self) -> np.ndarray:
        return self.values if self.categories is None else self.categories[self.values]


def _is_pandas(value: Any, *kinds: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, k) for k in kinds))


def table_columns(table: Any) -> dict[str, Any]:
    """A copy of each column, unchecked."""
    if isinstance(table, Mapping) or _is_pandas(table, "DataFrame"):
        names = _distinct(list(table.keys()))
        return {name: _copied(table[name]) for name in names if isinstance(name, str)}
    if isinstance(table, np.ndarray) and table.dtype.names:
        return {name: table[name].copy() for name in table.dtype.names}
    if _library(table) == "pyarrow" and hasattr(table, "column_names"):
        return dict(zip(_distinct(table.column_names), table.columns))
    import narwhals as nw

    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise ModelError(
            "A table is a pandas, Polars or Arrow table or a mapping, not a "
            f"{type(table).__name__}. Bind a single value by keyword, as in model(y=values); "
            "collect a lazy frame first."
        )
    return {name: frame[name].to_native() for name in frame.columns}


def _distinct(names: list[Any]) -> list[Any]:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ModelError(f"The table has two columns named '{repeated[0]}'. Rename one.")
    return names


def _library(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def as_identifier(name: str) -> str:
    """The name by which a model reads a column: "Petal.Width" is Petal_Width, "2nd" is X2nd."""
    name = unicodedata.normalize("NFKC", name)  # as Python does: the micro sign becomes a mu
    text = "".join(letter if f"x{letter}".isidentifier() else "_" for letter in name)
    return text if text.isidentifier() and not text.startswith("_") else f"X{text}"


def _copied(value: Any) -> Any:
    if isinstance(value, list):
        return [_copied(row) for row in value] if value and isinstance(value[0], list) else value[:]
    if _is_pandas(value, "Series", "DataFrame"):
        return value.copy()
    return copy.copy(value) if hasattr(value, "__len__") else value


def read(value: Any, name: str) -> Column:
    """Copy and widen a value, and refuse a missing entry."""
    if isinstance(value, Column):
        return value
    if isinstance(value, Mapping):
        return replace(read(list(value.values()), name), index=list(value))
    value = _as_array_like(value, name)
    index = value.index if _is_pandas(value, "Series", "DataFrame") else None
    if (categorical := categorical_parts(value)) is not None:
        codes, categories = categorical
        _refuse_missing(codes < 0, np.array(None), name)
        return Column(_frozen(codes, np.int64), categories, True, index=index)

    missing = np.ma.getmaskarray(value).copy() if np.ma.is_masked(value) else None
    try:
        values = np.asarray(value.tolist() if _holds_rows(value) else value)
    except ValueError:
        message = f"'{name}' has rows of different lengths. Put it in long form, a value a row."
        raise ModelError(message) from None
    if missing is not None:  # The gaps hold any valid value, so that no check trips on them.
        values = np.where(missing, values[~missing][0] if not missing.all() else 0, values)
    if values.dtype.kind == "U" and isinstance(value, list | tuple):
        values = np.array(value, object)  # NumPy would have turned None and numbers into text
    if _may_have_huge_integers(value, values):
        values = np.array(value, object) if values.dtype.kind == "f" else values.astype(object)
    if values.dtype.kind == "O":
        values = _from_objects(values, name)
    if values.dtype.kind in "fMm":
        _refuse_missing(np.isnan(values), values, name)
    if values.dtype.kind in "OUSTMm":
        categories, codes = factorise(values)
        return Column(_frozen(codes, np.int64), categories, False, missing, index)
    return Column(_widened(values, name), None, False, missing, index)


def _as_array_like(value: Any, name: str) -> Any:
    """Something that NumPy can convert, in the same order and without loss."""
    library = _library(value)
    if isinstance(value, Set | Iterator) or callable(value):
        raise ModelError(f"'{name}' is a {type(value).__name__}. Give a number, list or array.")
    if library == "scipy" and hasattr(value, "toarray"):
        return value.toarray()
    if library in ("polars", "pyarrow") and hasattr(value, "columns"):
        return np.column_stack(list(table_columns(value).values()))
    is_polars_list = library == "polars" and str(value.dtype).startswith(("List", "Int128"))
    if is_polars_list or (library == "pyarrow" and "list" in str(value.type)):
        return value.to_list() if is_polars_list else value.to_pylist()
    return value


def _may_have_huge_integers(value: Any, values: np.ndarray) -> bool:
    """NumPy turns a list of integers into floats if some of them fit only as unsigned."""
    kind = values.dtype.kind
    is_doubtful = kind == "u" or (kind == "f" and isinstance(value, list | tuple))
    return is_doubtful and bool((values >= float(LARGEST_INTEGER)).any())


def _holds_rows(value: Any) -> bool:
    is_objects = isinstance(value, np.ndarray) or _is_pandas(value, "Series")
    if not (is_objects and value.dtype == object and value.ndim == 1 and len(value)):
        return False
    return isinstance(next(iter(value)), list | np.ndarray)


def categorical_parts(value: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """The codes, with -1 for a gap, and the categories of a categorical in any table library."""
    library = _library(value)
    if library == "polars" and type(value.dtype).__name__ == "Enum":
        codes = value.to_physical().cast(int).fill_null(-1)
        return codes.to_numpy(), value.dtype.categories.to_numpy()
    if library == "pyarrow" and hasattr(value.type, "ordered"):
        value = value.to_pandas()
    if getattr(getattr(value, "dtype", None), "name", "") == "category":
        coded = getattr(value, "array", value)
        return np.asarray(coded.codes), np.asarray(coded.categories)
    return None


def _from_objects(values: np.ndarray, name: str) -> np.ndarray:
    import pandas as pd

    _refuse_missing(np.asarray(pd.isna(values)), values, name)
    kinds = set(map(type, values.flat))
    numeric = {kind for kind in kinds if issubclass(kind, Real | Decimal | np.bool_)}
    if kinds == {date} or (kinds == {datetime} and not any(t.tzinfo for t in values.flat)):
        return values.astype("M8[D]" if kinds == {date} else "M8[us]")
    if kinds == {int} and np.abs(values).max() > LARGEST_INTEGER:
        return values  # These are ids, such as hashes, which rounding to floats would merge.
    if kinds == numeric:
        converted = np.array(values.tolist())
        return converted.astype(float) if converted.dtype.kind == "O" else converted
    if numeric or (len(kinds) > 1 and not all(issubclass(kind, str) for kind in kinds)):
        common = max(kinds, key=[type(item) for item in values.flat].count)
        odd = np.vectorize(lambda item: type(item) is not common)(values)
        raise ModelError(
            f"'{name}' {first_fault(odd, values)}, among values of type {common.__name__}. "
            "Make them all numbers, or all labels."
        )
    if not issubclass(kind := kinds.pop(), Hashable):
        raise ModelError(f"'{name}' holds values of type {kind.__name__}. Give numbers or labels.")
    return values


def _refuse_missing(absent: np.ndarray, values: np.ndarray, name: str) -> None:
    if absent.any():
        fault = first_fault(absent, values).replace("is nan", "is NaN")
        raise ModelError(
            f"'{name}' {fault}. Drop or fill such rows; or, to infer the gaps of a variable that "
            "has a distribution, bind np.ma.masked_invalid(values)."
        )


def _widened(values: np.ndarray, name: str) -> np.ndarray:
    kind = values.dtype.kind
    if kind not in "fiub":
        raise ModelError(f"'{name}' has type {values.dtype}. Convert it to real numbers or labels.")
    return _frozen(values, {"f": np.float64, "b": np.bool_}.get(kind, np.int64))


def _frozen(values: np.ndarray, dtype: type) -> np.ndarray:
    private: np.ndarray = np.array(values, dtype, order="C")
    private.setflags(write=False)
    return private


def factorise(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, sorted, and each element's position among them."""
    flat = values.ravel()
    if values.dtype.kind == "i" and len(flat) and int(flat.max()) - int(flat.min()) < 4 * len(flat):
        shifted = flat - flat.min()
        present = np.bincount(shifted) > 0
        distinct, codes = np.flatnonzero(present) + flat.min(), (present.cumsum() - 1)[shifted]
    elif values.dtype.kind in "OUST":
        import pandas as pd

        codes, distinct = pd.factorize(flat.astype(object), sort=True)
    else:
        distinct, codes = np.unique(flat, return_inverse=True)
    return distinct, codes.reshape(values.shape)


def check_indexes(columns: Mapping[str, Column]) -> None:
    """Values are paired by position, so indexes or keys of one length must not say otherwise."""
    first: dict[int, tuple[str, Any]] = {}
    for name, column in columns.items():
        if column.index is None:
            continue
        import pandas as pd

        own = pd.Index(column.index) if isinstance(column.index, list) else column.index
        other, index = first.setdefault(len(own), (name, own))
        if not index.equals(own):
            row = int(np.argmax(np.asarray(index, object) != np.asarray(own, object)))
            raise ModelError(
                f"The keys or pandas indexes of '{other}' and '{name}' disagree from row {row} "
                f"({index[row]} against {own[row]}). Align them, or pass .to_numpy() or a list "
                "to pair the rows by position."
            )
