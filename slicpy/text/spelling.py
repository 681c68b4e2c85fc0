"""How operators, names, plain values and functions are spelt, for both writing and reading."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from slicpy.arrays import FUNCTIONS
from slicpy.arrays.nodes import topological
from slicpy.distributions import FAMILIES, Family
from slicpy.errors import ModelError
from slicpy.model.distribution import FamilyCall
from slicpy.model.expr import OPAQUE, Expr, Opaque
from slicpy.model.program import Program, remembered

COMPARISON, EITHER, EXCLUSIVE, BOTH, SUM, PRODUCT, UNARY, POWER, ATOM = range(9)

OPERATORS = {
    "less": ("<", COMPARISON),
    "less_equal": ("<=", COMPARISON),
    "greater": (">", COMPARISON),
    "greater_equal": (">=", COMPARISON),
    "equal": ("==", COMPARISON),
    "not_equal": ("!=", COMPARISON),
    "logical_or": ("|", EITHER),
    "logical_xor": ("^", EXCLUSIVE),
    "logical_and": ("&", BOTH),
    "add": ("+", SUM),
    "subtract": ("-", SUM),
    "multiply": ("*", PRODUCT),
    "divide": ("/", PRODUCT),
    "floor_divide": ("//", PRODUCT),
    "remainder": ("%", PRODUCT),
    "matmul": ("@", PRODUCT),
    "power": ("**", POWER),
}
LITERALS = {"True": True, "False": False, "None": None, "inf": np.inf, "nan": np.nan, "...": ...}
ATTRIBUTES = ("shape", "size", "ndim")
METHODS = ("at", "logpdf", "logcdf", "logsf")

# The keywords that `sl.` offers under their own names, and then the text's own forms.
KEYWORDS = ("levels", "per_level", "contrasts", "interaction", "labels", "input", "typed", "factor")
FORMS = (*KEYWORDS, *METHODS, "scan", "constant", "slice", "passed")

_WORD = re.compile(r"[^\W\d]\w*")
_DTYPE = re.compile(r"bool|int64|float64|str|bytes|complex128|(datetime|timedelta)64\[\w+\]")
_PLAIN_DTYPES = {"b": "bool", "i": "int64", "u": "int64", "f": "float64", "U": "str", "O": "str"}


def name_text(name: str) -> str:
    is_plain = _WORD.fullmatch(name) and name not in LITERALS and name != "return"
    return name if is_plain else f"`{name}`"


def function_name(name: str) -> str:
    """`gamma` and `beta` are distributions, so SciPy's functions need other names."""
    return f"{name}_function" if name in FAMILIES else name


def scalar_text(value: Any) -> str:
    if isinstance(value, str):
        return repr(str.__str__(value))
    if value is None or isinstance(value, bool):
        return repr(value)
    if isinstance(value, int | float):
        return repr(float(value) if isinstance(value, float) else int(value))
    return "..." if value is ... else constant_text(np.array(value))


def constant_text(array: np.ndarray) -> str:
    """JSON writes the shortest digits that give each float back."""
    kind = array.dtype.kind
    if kind in _PLAIN_DTYPES:
        parts = [(array.astype(float) if kind == "f" else array).tolist()]
    else:
        dtype = {"S": "bytes", "c": "complex128"}.get(kind, array.dtype.name)
        parts = [array.astype(np.int64 if kind == "m" else str).tolist(), dtype]
    if array.size == 0:
        parts = [[], _PLAIN_DTYPES.get(kind, parts[-1]), array.shape]
    text = json.dumps(parts, ensure_ascii=False)
    return f"constant({(text if text.isprintable() else json.dumps(parts))[1:-1]})"


def constant_value(text: str) -> np.ndarray:
    usage = "constant(...) holds a rectangular JSON array, as in constant([[1, 2.5], [3, 4]])"
    try:
        array = _array(*json.loads(f"[{text.removeprefix('constant(')[:-1]}]"))
    except json.JSONDecodeError as error:
        raise ModelError(f"{usage}: {error.msg} at its character {error.pos}.") from None
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise ModelError(f"{usage}, of numbers alone or of labels alone.") from None
    array.setflags(write=False)
    return array


def _array(values: Any, dtype: str | None = None, shape: list[int] | None = None) -> np.ndarray:
    if dtype is not None and not _DTYPE.fullmatch(dtype):
        raise ValueError(dtype)
    array = np.array(values, object)
    kinds = set(map(type, array.ravel()))
    if not (kinds <= {str} or kinds <= {bool, int, float}):
        raise ValueError(kinds)
    if dtype is not None:
        array = np.array(values, dtype)
    elif kinds != {str}:
        array = np.array(values)
        array = array.astype(float) if array.dtype.kind == "O" else array
    return array if shape is None else array.reshape(shape)


def user_function(node: Expr) -> Opaque | Family | None:
    """The user's own function or distribution that this node calls, if any."""
    if node.op is OPAQUE:
        return node.attrs[0][0]
    if isinstance(node.op, FamilyCall) and FAMILIES.get(node.op.name) is not node.op.family:
        return node.op.family
    return None


def is_foreign(value: Any) -> bool:
    """Whether this argument of an opaque function is an object that text cannot hold."""
    plain = int | float | str | slice
    return not (value is None or value is ... or isinstance(value, plain))


def identity(thing: Any) -> tuple[int, ...]:
    """Two calls of `sl.opaque` on one function are the same function; it may not be hashable."""
    return (id(thing.function), id(thing.vjp)) if isinstance(thing, Opaque) else (id(thing),)


def _user_things(node: Expr) -> Iterator[tuple[str, Any]]:
    function = user_function(node)
    if isinstance(function, Family):
        yield function.name, function
    elif function is not None:
        yield function.name or getattr(function.function, "__name__", ""), function
        args, kwargs = node.arguments([None] * len(node.inputs))
        stack = [*reversed(kwargs.values()), *reversed(args[1:])]
        while stack:
            if type(value := stack.pop()) in (list, tuple):
                stack += reversed(value)
            elif is_foreign(value):
                yield "argument", value


@remembered
def user_functions(program: Program) -> dict[str, Any]:
    """Each `Opaque`, `Family` and object argument of the user's, under a name of its own."""
    nodes = topological(e for s in program.statements.values() for e in s.expressions)
    found = {identity(thing): (own, thing) for node in nodes for own, thing in _user_things(node)}
    taken = {*FAMILIES, *map(function_name, FUNCTIONS), *FORMS, *LITERALS, "return"}
    counts: Counter[str] = Counter()
    named = {}
    for own, thing in found.values():
        name = stem = own if _WORD.fullmatch(own) else "function"
        while name in taken:
            counts[stem] += 1
            name = f"{stem}_{counts[stem] + 1}"
        taken.add(name)
        named[name] = thing
    return named
