"""The table of the language's functions, by name and by their NumPy or SciPy original."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import scipy.special

from slicpy.arrays import arithmetic, special
from slicpy.arrays.composites import (
    by_numpy,
    joining,
    matrices,
    products,
    reducing,
    scalars,
    selecting,
    sequences,
    shapes,
)
from slicpy.arrays.elementwise import Elementwise
from slicpy.arrays.surface import BY_SOURCE, FUNCTIONS, Function
from slicpy.errors import ModelError

ELEMENTWISE = {
    op.name: op
    for module in (arithmetic, special)
    for op in vars(module).values()
    if isinstance(op, Elementwise)
}


def _exported(module: ModuleType) -> dict[str, Callable[..., Any]]:
    return {name.rstrip("_"): getattr(module, name) for name in module.__all__}


TOPICS: dict[str, dict[str, Callable[..., Any]]] = {
    "Element by element": {
        **ELEMENTWISE,
        "xlogy": arithmetic.xlogy,
        "xlog1py": arithmetic.xlog1py,
        **_exported(scalars),
    },
    "Making and shaping": _exported(shapes),
    "Joining and repeating": _exported(joining),
    "Picking and sorting": _exported(selecting),
    "Sums and summaries": _exported(reducing),
    "Along an axis": _exported(sequences),
    "Products": _exported(products),
    "Matrices": _exported(matrices),
    "On data and generated quantities": by_numpy.ON_DRAWS,
    "On data": by_numpy.ON_DATA,
}

_ALIASES: dict[str, list[Any]] = {
    "abs": [np.fabs],
    "deg2rad": [np.radians],
    "logical_and": [np.bitwise_and],
    "logical_not": [np.invert],
    "logical_or": [np.bitwise_or],
    "logical_xor": [np.bitwise_xor],
    "matrix_diagonal": [np.linalg.diagonal],
    "matrix_trace": [np.linalg.trace],
    "max": [np.amax],
    "min": [np.amin],
    "power": [np.float_power],
    "rad2deg": [np.degrees],
    "round": [np.around],
    "trunc": [np.fix],
}

_FIELDS = {
    "eigh": ("eigenvalues", "eigenvectors"),
    "qr": ("Q", "R"),
    "slogdet": ("sign", "logabsdet"),
    "svd": ("U", "S", "Vh"),
}


def _sections(ary: Any, indices_or_sections: Any, axis: Any = 0) -> int | None:
    if isinstance(indices_or_sections, list | tuple):
        return len(indices_or_sections) + 1
    return indices_or_sections if isinstance(indices_or_sections, int) else None


def _unique_parts(ar: Any, *flags: Any, **options: Any) -> int | None:
    asked = [*flags[:3], *(flag for name, flag in options.items() if name.startswith("return_"))]
    return 1 + sum(map(bool, asked)) if any(asked) else None


_PARTS: dict[str, Callable[..., int | None]] = {
    "array_split": _sections,
    "eigh": lambda *args, **kwargs: 2,
    "meshgrid": lambda *xi, **kwargs: len(xi),
    "qr": lambda a, mode="reduced": None if mode == "r" else 2,
    "slogdet": lambda a: 2,
    "split": _sections,
    "svd": lambda a, full_matrices=True, compute_uv=True, hermitian=False: (
        3 if compute_uv else None
    ),
    "unique": _unique_parts,
}


def _explained(name: str, lower: Callable[..., Any]) -> Callable[..., Any]:
    """Whatever Python or NumPy objects to in the arguments becomes an error of the model."""

    def explained(*args: Any, **kwargs: Any) -> Any:
        try:
            if "out" in kwargs and kwargs.pop("out") is not None:
                raise ModelError(f"{name} cannot write into an array; use its result.")
            return lower(*args, **kwargs)
        except ModelError:
            raise
        except (TypeError, ValueError, IndexError, ArithmeticError, MemoryError) as error:
            raise ModelError(_complaint(name, lower, args, kwargs) or f"{name}: {error}") from error

    return explained


def _complaint(name: str, lower: Callable[..., Any], args: Any, kwargs: Any) -> str | None:
    signature = inspect.signature(lower)
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        plain = [one.replace(annotation=one.empty) for one in signature.parameters.values()]
        is_record = isinstance(lower, Elementwise)
        usage = "without keywords" if is_record else f"as {name}{inspect.Signature(plain)}"
        return f"{name}: {error}. In a model it is called {usage}."
    return None


def _register(name: str, lower: Callable[..., Any], broadcasts: bool) -> None:
    # np.linalg's diagonal and trace take other axes than NumPy's, and have their own names here.
    modules = [np] if f"matrix_{name}" in _ALIASES else [np, np.linalg, scipy.special]
    originals = [vars(module).get(name) for module in modules]
    sources = [source for source in originals if source] + _ALIASES.get(name, [])
    source = sources[0] if sources else None
    parts, fields = _PARTS.get(name), _FIELDS.get(name, ())
    FUNCTIONS[name] = Function(name, _explained(name, lower), source, broadcasts, parts, fields)
    BY_SOURCE.update(dict.fromkeys(sources, FUNCTIONS[name]))


for _topic, _functions in TOPICS.items():
    for _name, _lower in _functions.items():
        _register(_name, _lower, broadcasts=_topic == "Element by element")
