"""Turns values into JSON and a run of bytes, and back, without pickling.

JSON's own scalars and lists stand for themselves. Any other value is an object whose "kind" names
one of the decoders below; docs/saving.md lists them. Decoders are for ever: add, but never change.
"""

from __future__ import annotations

import datetime
import hashlib
import json
import math
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from slicpy.model.columns import categorical_parts

PLAIN_KINDS = "biufcMmSU"  # of NumPy types whose bytes are all there is to them
_HASHED_SAFELY = ("string", "date", "datetime")  # among others, 1, 1.0 and True would merge


@dataclass(frozen=True)
class Placed:
    """An array that the file holds as the netCDF variable at `path`."""

    path: str
    values: np.ndarray


def raw_bytes(values: np.ndarray) -> np.ndarray:
    little = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
    return little.reshape(-1).view(np.uint8) if little.nbytes else np.empty(0, np.uint8)


def digest(content: np.ndarray) -> str:
    return hashlib.sha256(content.data).hexdigest()


def _tagged(kind: str, **parts: Any) -> dict[str, Any]:
    return {"kind": kind, **parts}


class Encoder:
    """Call it with a value, for the JSON that stands for it.

    Attributes:
        pieces: The run of bytes. Equal arrays share a piece.
        foreign: The names of the types that had no encoding, and so became text.
    """

    def __init__(self) -> None:
        self.pieces: list[np.ndarray] = []
        self.size = 0
        self.foreign: set[str] = set()
        self._starts: dict[str, int] = {}

    def __call__(self, value: Any) -> Any:
        if value is None or value is pd.NA or value is pd.NaT:
            return None
        if isinstance(value, np.datetime64 | np.timedelta64):
            return _tagged("scalar", values=self._array(np.asarray(value)))
        if isinstance(value, np.generic):
            value = float(value) if isinstance(value, np.floating) else value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return _tagged("float", text=str(value))
        if isinstance(value, str | int | float):
            return value
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, tuple):
            return _tagged("tuple", items=self(list(value)))
        if isinstance(value, Mapping):
            return _tagged("dict", items=[[self(key), self(item)] for key, item in value.items()])
        return self._pandas(value) or self._arraylike(value) or self._label(value)

    def _pandas(self, value: Any) -> dict[str, Any] | None:
        if isinstance(value, range | pd.RangeIndex):
            ends = {"start": value.start, "stop": value.stop, "step": value.step}
            if isinstance(value, range):
                return _tagged("range", **ends)
            return _tagged("range_index", **ends, name=self(value.name))
        if isinstance(value, pd.Index):
            return _tagged("index", values=self(np.asarray(value)), name=self(value.name))
        if isinstance(value, pd.Series):
            return _tagged("series", values=self(value.array), index=self(value.index))
        if isinstance(value, pd.DataFrame):
            columns = [self(column.array) for _, column in value.items()]
            names = self(list(value.columns))
            return _tagged("frame", names=names, columns=columns, index=self(value.index))
        return None

    def _arraylike(self, value: Any) -> dict[str, Any] | None:
        """A column of any table library, as binding would read it."""
        if isinstance(value, Placed):
            return self._described("variable", value.values, path=value.path)
        if isinstance(value, np.ma.MaskedArray):
            return _tagged("masked", values=self(value.data), mask=self(np.ma.getmaskarray(value)))
        if not hasattr(value, "__array__"):
            return None
        if (parts := categorical_parts(value)) is None:
            return self._array(np.asarray(value))
        ordered = bool(getattr(value, "ordered", False))
        return _tagged("categorical", codes=self(parts[0]), labels=self(parts[1]), ordered=ordered)

    def _array(self, values: np.ndarray) -> dict[str, Any]:
        if values.dtype.kind in PLAIN_KINDS:
            entry = self._described("array", values)
            if entry["sha256"] not in self._starts:
                self._starts[entry["sha256"]] = self.size
                self.pieces.append(raw_bytes(values))
                self.size += values.nbytes
            return entry | {"start": self._starts[entry["sha256"]]}
        items = values.astype(object, copy=False).ravel()
        codes: np.ndarray = np.arange(len(items))
        if pd.api.types.infer_dtype(items) in _HASHED_SAFELY:
            codes, items = pd.factorize(items, use_na_sentinel=False)
        text = json.dumps([self(item) for item in items]).encode()
        codes = codes.astype(np.min_scalar_type(len(items))).reshape(values.shape)
        return _tagged("objects", json=self(np.frombuffer(text, np.uint8)), codes=self(codes))

    def _described(self, kind: str, values: np.ndarray, **place: str) -> dict[str, Any]:
        dtype, checksum = values.dtype.newbyteorder("<").str, digest(raw_bytes(values))
        return _tagged(kind, dtype=dtype, shape=list(values.shape), sha256=checksum, **place)

    def _label(self, value: Any) -> Any:
        if isinstance(value, datetime.datetime):
            zone = getattr(value.tzinfo, "key", None)
            kind = "timestamp" if isinstance(value, pd.Timestamp) else "datetime"
            return _tagged(kind, text=value.isoformat(), zone=zone)
        if isinstance(value, datetime.timedelta):
            return _tagged("timedelta", text=pd.Timedelta(value).isoformat())
        if isinstance(value, pd.Interval):
            ends = {"left": self(value.left), "right": self(value.right)}
            return _tagged("interval", **ends, closed=value.closed)
        if isinstance(value, pd.Period):
            return _tagged("period", ordinal=int(value.ordinal), freq=value.freqstr)
        if isinstance(value, bytes):
            return _tagged("bytes", text=value.hex())
        for known in (datetime.date, datetime.time, Decimal, uuid.UUID):
            if isinstance(value, known):
                return _tagged(known.__name__.lower(), text=str(value))
        self.foreign.add(type(value).__name__)
        return str(value)


class Decoder:
    """Call it with what an `Encoder` gave, for the value.

    Args:
        piece: Gives the run of bytes from a start to a stop.
        variable: Gives the netCDF variable at a path.
    """

    def __init__(
        self, piece: Callable[[int, int], np.ndarray], variable: Callable[[str], np.ndarray]
    ) -> None:
        self._piece, self._variable = piece, variable
        self._kinds: dict[str, Callable[..., Any]] = _DECODERS | {
            "array": self._array,
            "variable": self._placed,
            "objects": self._objects,
        }

    def __call__(self, entry: Any) -> Any:
        if isinstance(entry, list):
            return [self(item) for item in entry]
        if not isinstance(entry, dict):
            return entry
        parts = {name: self(part) for name, part in entry.items() if name != "kind"}
        return self._kinds[entry["kind"]](**parts)

    def _array(self, dtype: str, shape: list[int], sha256: str, start: int) -> np.ndarray:
        content = self._piece(start, start + _plain(dtype).itemsize * math.prod(shape))
        return _verified(np.ndarray(shape, _plain(dtype), content.data), sha256)

    def _placed(self, dtype: str, shape: list[int], sha256: str, path: str) -> np.ndarray:
        values = self._variable(path).astype(_plain(dtype), copy=False)
        return _verified(values.reshape(shape), sha256)

    def _objects(self, json: np.ndarray, codes: np.ndarray) -> np.ndarray:
        items = self(parsed(json))
        return np.fromiter(items, object, len(items))[codes.ravel()].reshape(codes.shape)


def parsed(text: np.ndarray) -> Any:
    return json.loads(text.tobytes())


def _plain(dtype: str) -> np.dtype:
    if np.dtype(dtype).kind not in PLAIN_KINDS:
        raise ValueError(f"an array has the type {dtype}")
    return np.dtype(dtype)


def _verified(values: np.ndarray, checksum: str) -> np.ndarray:
    if digest(raw_bytes(values)) != checksum:
        raise ValueError("an array differs from its checksum")
    return values


def _timestamp(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text) if zone is None else pd.Timestamp(text).tz_convert(zone)


def _index(values: np.ndarray, name: Any) -> pd.Index:
    """From a list, pandas knows tuples for a MultiIndex, and time zones for what they are."""
    return pd.Index(values.tolist() if values.dtype == object else values, name=name)


def _frame(names: list[Any], columns: list[Any], index: pd.Index) -> pd.DataFrame:
    by_position = dict(enumerate(columns))
    return pd.DataFrame(by_position, index).set_axis(names, axis=1)


_DECODERS: dict[str, Callable[..., Any]] = {
    "tuple": lambda items: tuple(items),
    "dict": lambda items: dict(items),
    "range": lambda start, stop, step: range(start, stop, step),
    "scalar": lambda values: values[()],
    "masked": lambda values, mask: np.ma.MaskedArray(values, mask),
    "categorical": lambda codes, labels, ordered: pd.Categorical.from_codes(
        codes, pd.Index(labels), ordered
    ),
    "range_index": pd.RangeIndex,
    "index": _index,
    "series": lambda values, index: pd.Series(values, index, copy=False),
    "frame": _frame,
    "float": lambda text: float(text),
    "bytes": lambda text: bytes.fromhex(text),
    "decimal": lambda text: Decimal(text),
    "uuid": lambda text: uuid.UUID(text),
    "date": lambda text: datetime.date.fromisoformat(text),
    "time": lambda text: datetime.time.fromisoformat(text),
    "datetime": lambda text, zone: _timestamp(text, zone).to_pydatetime(),
    "timestamp": _timestamp,
    "timedelta": lambda text: pd.Timedelta(text),
    "interval": pd.Interval,
    "period": lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
}
