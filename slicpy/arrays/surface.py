"""NumPy's operators, methods and protocols, for both kinds of traced value."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np

from slicpy.errors import ModelError, TraceError


@dataclass(frozen=True, eq=False)
class Function:
    """A function of the language.

    `lower` builds it from array primitives, with the signature of `source`, its NumPy or SciPy
    original. `broadcasts` says that its array arguments meet element by element. If it returns a
    tuple, `parts(*args, **kwargs)` says how long, if the written arguments tell, and `fields`
    has the names that NumPy gives the parts.
    """

    name: str
    lower: Callable[..., Any]
    source: Callable[..., Any] | None = None
    broadcasts: bool = False
    parts: Callable[..., int | None] | None = None
    fields: tuple[str, ...] = ()


# Both are filled by `functions.py`, which needs this module's classes first.
FUNCTIONS: dict[str, Function] = {}
BY_SOURCE: dict[Callable[..., Any], Function] = {}


_UFUNC_METHODS = {
    ("add", "reduce"): "sum",
    ("add", "accumulate"): "cumsum",
    ("multiply", "reduce"): "prod",
    ("multiply", "accumulate"): "cumprod",
    ("maximum", "reduce"): "max",
    ("minimum", "reduce"): "min",
    ("logaddexp", "reduce"): "logsumexp",
    ("logical_and", "reduce"): "all",
    ("logical_or", "reduce"): "any",
}


def _spelling(source: Any) -> str:
    name = source.__name__
    module = getattr(source, "__module__", None) or ("numpy" if hasattr(np, name) else "")
    return f"{module.replace('numpy', 'np')}.{name}" if module.startswith("numpy") else name


def _untraceable(name: str) -> str:
    return f"'{name}' cannot be traced. Wrap it: sl.opaque({name})(...)."


def _method(name: str) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: self._apply(FUNCTIONS[name], (self, *args), kwargs)


def _reflected(name: str) -> Callable[..., Any]:
    return lambda self, other: self._apply(FUNCTIONS[name], (other, self), {})


def _refusal(message: str) -> Callable[..., NoReturn]:
    return lambda self, *args, **kwargs: self._refuse(message)


class Surface:
    """Turns every NumPy spelling into `_apply(function, args, kwargs)`."""

    __slots__ = ()
    __array_priority__ = __pandas_priority__ = 5000

    def _apply(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def _refuse(self, message: str) -> NoReturn:
        raise TraceError(message)

    def _function(self, source: Any) -> Function:
        function = BY_SOURCE.get(source)
        if source is np.result_type:  # the first thing that SciPy asks of an array
            try:
                self.__array__()
            except TraceError as error:  # It is also a TypeError, which SciPy would swallow.
                raise ModelError(error.message, position=error.position) from None
        if function is None:
            self._refuse(_untraceable(_spelling(source)))
        return function

    def _dispatch(self, source: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        function = self._function(source)
        if kwargs.get("out") is not None:
            self._refuse("a traced value cannot be written into an array. Write a = a + b.")
        return self._apply(function, args, kwargs)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        if method == "__call__":
            return self._dispatch(ufunc, args, kwargs)
        if method == "outer":
            return self._apply(FUNCTIONS["outer_by"], (self._function(ufunc).name, *args), kwargs)
        if (ufunc.__name__, method) not in _UFUNC_METHODS:
            self._refuse(_untraceable(f"{_spelling(ufunc)}.{method}"))
        function = FUNCTIONS[_UFUNC_METHODS[ufunc.__name__, method]]
        return self._apply(function, args, {"axis": 0, **kwargs})

    def __array_function__(self, source: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return self._dispatch(source, args, kwargs)

    __add__, __radd__ = _method("add"), _reflected("add")
    __sub__, __rsub__ = _method("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _method("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _method("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _method("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _method("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _method("power"), _reflected("power")
    __matmul__, __rmatmul__ = _method("matmul"), _reflected("matmul")
    __and__, __rand__ = _method("logical_and"), _reflected("logical_and")
    __or__, __ror__ = _method("logical_or"), _reflected("logical_or")
    __xor__, __rxor__ = _method("logical_xor"), _reflected("logical_xor")
    __lt__, __le__ = _method("less"), _method("less_equal")
    __gt__, __ge__ = _method("greater"), _method("greater_equal")
    __eq__, __ne__ = _method("equal"), _method("not_equal")
    __neg__, __abs__, __invert__ = _method("negative"), _method("abs"), _method("logical_not")
    __getitem__ = _method("getitem")
    __hash__ = object.__hash__

    sum, mean, prod = _method("sum"), _method("mean"), _method("prod")
    var, std, max, min = _method("var"), _method("std"), _method("max"), _method("min")
    any, all, nonzero = _method("any"), _method("all"), _method("nonzero")
    cumsum, cumprod = _method("cumsum"), _method("cumprod")
    dot, clip, astype, take = _method("dot"), _method("clip"), _method("astype"), _method("take")
    ravel, flatten, squeeze = _method("ravel"), _method("ravel"), _method("squeeze")
    swapaxes, diagonal, trace = _method("swapaxes"), _method("diagonal"), _method("trace")
    repeat, round, argmax = _method("repeat"), _method("round"), _method("argmax")
    argmin, argsort, searchsorted = _method("argmin"), _method("argsort"), _method("searchsorted")
    __round__ = _method("round")
    __floor__, __ceil__, __trunc__ = _method("floor"), _method("ceil"), _method("trunc")

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __iter__(self) -> Iterator[Any]:
        self._refuse(
            "a traced value cannot be iterated over. Index it, use array operations on the whole "
            "of it (its length is .shape[0]), or use sl.scan."
        )

    def __pos__(self) -> Self:
        return self

    def copy(self) -> Self:
        return self

    def reshape(self, *shape: Any) -> Any:
        return self._apply(FUNCTIONS["reshape"], (self, shape[0] if len(shape) == 1 else shape), {})

    def transpose(self, *axes: Any) -> Any:
        order = axes[0] if len(axes) == 1 else axes or None
        return self._apply(FUNCTIONS["transpose"], (self, order), {})

    @property
    def T(self) -> Any:
        return self._apply(FUNCTIONS["transpose"], (self,), {})

    @property
    def mT(self) -> Any:
        return self.swapaxes(-1, -2)

    __bool__ = _refusal(
        "a traced value is neither true nor false yet. For `if`, use np.where(condition, a, b); "
        "for `and`, `or`, `max` and `min`, use &, |, np.maximum and np.minimum."
    )
    __len__ = _refusal("a traced value has no len() yet. Use .shape[0].")
    sort = fill = put = resize = partition = _refusal(
        "a traced value cannot be changed in place. Make a new one, as np.sort and np.where do."
    )
    __float__ = __int__ = item = tolist = __index__ = __complex__ = _refusal(
        "a traced value is not a Python number yet. Use NumPy's functions rather than math's, "
        "sl.array(a)[i] to index a plain array, sl.zeros, sl.ones, sl.eye or sl.arange for a "
        "traced size, or wrap the function in sl.opaque."
    )
    __array__ = _refusal(
        "a traced value cannot become a NumPy array. Use sl.array([...]) to build an array, "
        "sl.array(a)[i] to index a plain one, sl.logsumexp or sl.softmax for SciPy's, or wrap the "
        "function in sl.opaque."
    )
