"""From the syntax tree of an expression to the model graph. None of the user's code is run."""

from __future__ import annotations

import ast
import warnings
from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from lark import Token, Tree

from slicpy.arrays import FUNCTIONS
from slicpy.arrays.surface import Surface
from slicpy.errors import ModelError, nearest, suggestion
from slicpy.model.distribution import Distribution
from slicpy.model.expr import CONSTANT, SCAN, STEP, Expr, as_expr, call, reference
from slicpy.text import spelling
from slicpy.text.syntax import Source, first_token

_BY_SYMBOL = {symbol: name for name, (symbol, _) in spelling.OPERATORS.items()}
_ATTRIBUTES = (*spelling.ATTRIBUTES, "T", "mT")
_METHODS = {name for name in vars(Surface) if name[0] != "_"}.difference(_ATTRIBUTES)


class Keyword(NamedTuple):
    name: str
    value: Any


class Arguments(NamedTuple):
    args: list[Any]
    kwargs: dict[str, Any]


def name_of(token: Token) -> str:
    return token.strip("`")


def parts(value: Any) -> list[Any]:
    """A carry, an output or the sequences of a scan: None, one value, or a tuple of them."""
    return [] if value is None else list(value) if isinstance(value, tuple) else [value]


def scan(step: Any, init: Any, xs: Any) -> Expr:
    if not (isinstance(step, Expr) and step.op is STEP):
        raise ModelError("scan's first argument must be a step: step _name(carry, x) { ... }.")
    carries, elements = step.arguments()[0][:2]
    if (len(parts(init)), len(parts(xs))) != (len(carries), len(elements)):
        raise ModelError(f"this step takes {len(carries)} carries and {len(elements)} sequences.")
    return call(SCAN, step, parts(init), parts(xs))


class Reader:
    """Evaluates expressions. Each rule of the grammar has a method of the same name.

    Args:
        functions: What each name in a call builds.
        swap: What `name ~ right` gives, among a submodel's arguments.
    """

    def __init__(
        self,
        source: Source,
        functions: Mapping[str, Callable[..., Any]],
        lineage: object,
        swap: Callable[[Any], Any],
    ) -> None:
        self.source, self.functions, self.lineage, self.swap = source, functions, lineage, swap
        self.locals: ChainMap[str, Any] = ChainMap()

    def __call__(self, root: Tree) -> Any:
        order, stack = [], [root]
        while stack:
            order.append(tree := stack.pop())
            stack += [child for child in tree.children if isinstance(child, Tree)]
        values: dict[int, Any] = {}
        for tree in reversed(order):
            given = [values.pop(id(c)) if isinstance(c, Tree) else c for c in tree.children]
            try:
                values[id(tree)] = getattr(self, f"_{tree.data}")(*given)
            except ModelError as error:
                own = [child for child in tree.children if isinstance(child, Token)]
                token = own[0] if own else first_token(tree)
                raise self.source.located(error, token) if token else error from None
        return values[id(root)]

    def _number(self, token: Token) -> int | float:
        if not token.isdigit():
            return float(token)
        if len(token) > 300:
            raise ModelError("this number is too large.")
        return int(token)

    def _string(self, token: Token) -> str:
        if "\\" not in token:
            return token[1:-1]
        try:
            with warnings.catch_warnings(action="error"):
                return ast.literal_eval(token.value)
        except (SyntaxError, ValueError):
            raise ModelError("this text has a bad escape. Write a backslash as \\\\.") from None

    def _literal(self, token: Token) -> Any:
        return spelling.LITERALS[token]

    def _constant(self, token: Token) -> Expr:
        return Expr(CONSTANT, (), (spelling.constant_value(token), self.source.position(token)))

    def _variable(self, token: Token) -> Any:
        name = name_of(token)
        if name in self.locals:
            return self.locals[name]
        if name.startswith("_"):
            raise ModelError(f"the local '{name}' is not defined above.")
        if not name.isidentifier():
            raise ModelError(f"{name!r} is not a name: use letters, digits and underscores.")
        return reference(name, self.lineage)

    def _list(self, *items: Any) -> list[Any]:
        return list(items)

    def _tuple(self, *items: Any) -> tuple[Any, ...]:
        return items

    def _bound(self, value: Any = None) -> Any:
        return value

    def _slice(self, *items: Any) -> slice:
        return slice(*items[::2])

    def _binary(self, left: Any, symbol: Token, right: Any) -> Expr:
        return call(FUNCTIONS[_BY_SYMBOL[symbol]], left, right)

    def _signed(self, sign: Token, value: Any) -> Any:
        if sign == "+":
            return value
        return -value if type(value) in (int, float) else call(FUNCTIONS["negative"], value)

    def _index(self, value: Any, key: Any) -> Expr:
        return call(FUNCTIONS["getitem"], as_expr(value), key)

    def _attribute(self, value: Any, token: Token) -> Expr:
        if token not in _ATTRIBUTES:
            hint = suggestion(token, _ATTRIBUTES)
            raise ModelError(f"there is no .{token}. A model's names take no prefix. {hint}")
        return getattr(as_expr(value), token)

    def _method(self, value: Any, token: Token, given: Arguments) -> Expr:
        is_law = isinstance(value, Distribution)
        known = ("logpdf", "logcdf", "logsf") if is_law else sorted({*_METHODS, "at"})
        if token not in known:
            is_function = token in self.functions
            hint = f"Write {token}(...) alone." if is_function else suggestion(token, known)
            raise ModelError(f"there is no method '{token}'. {hint}")
        return _applied(token, getattr(value if is_law else as_expr(value), token), given)

    def _call(self, token: Token, given: Arguments) -> Any:
        name = name_of(token)
        if name not in self.functions:
            match = nearest(name, self.functions)
            raise ModelError(
                f"there is no function, distribution or submodel '{name}'. "
                + (f"Did you mean '{match}'? " if match else "")
                + f"If it is your own, pass it by name: functions={{'{name}': ...}}."
            )
        return _applied(name, self.functions[name], given)

    def _keyword(self, token: Token, value: Any) -> Keyword:
        return Keyword(name_of(token), value)

    def _swap(self, token: Token, right: Any) -> Keyword:
        return Keyword(name_of(token), self.swap(right))

    def _arguments(self, *items: Any) -> Arguments:
        given = Arguments([], {})
        for item in items:
            if not isinstance(item, Keyword):
                if given.kwargs:
                    raise ModelError("an argument without a name follows one with a name.")
                given.args.append(item)
            elif item.name in given.kwargs:
                raise ModelError(f"the argument '{item.name}' is given twice.")
            else:
                given.kwargs[item.name] = item.value
        return given


def _applied(name: str, function: Callable[..., Any], given: Arguments) -> Any:
    try:
        return function(*given.args, **given.kwargs)
    except ModelError:
        raise
    except (TypeError, ValueError) as error:
        raise ModelError(f"{name} cannot take these arguments: {error}.") from None
