"""Writes expressions as text. What is shared or long becomes a local, on a line of its own."""

from __future__ import annotations

import itertools
from collections import ChainMap, Counter
from collections.abc import Container, Iterable, Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple

from slicpy.arrays.nodes import topological
from slicpy.model.distribution import Distribution, FamilyCall
from slicpy.model.expr import ARGUMENT, CONSTANT, INPUT, OPAQUE, REFERENCE, SCAN, STEP, TYPED, Expr
from slicpy.text import spelling
from slicpy.text.spelling import ATOM, COMPARISON, POWER, UNARY

INDENT = "    "
LONGEST_OPERAND = 240  # characters; it also keeps brackets within the depth that can be read


class Text:
    """A piece of an expression, and how tightly its outermost operator binds."""

    __slots__ = ("binding", "text")

    def __init__(self, text: str, binding: int = ATOM) -> None:
        self.text, self.binding = text, binding


class Scope(NamedTuple):
    """The model, or the body of a step."""

    written: MutableMapping[Expr, Text]
    uses: Counter[Expr]
    lines: list[str]


class Writer:
    """Writes `roots` one at a time. The locals that each needs are left in `lines`."""

    def __init__(self, roots: Sequence[Expr], functions: Mapping[str, Any]) -> None:
        self.lines: list[str] = []
        self._model = Scope({}, _uses(topological(roots), roots), self.lines)
        self._names = {spelling.identity(function): name for name, function in functions.items()}
        self._numbers = itertools.count(1)

    def __call__(self, root: Expr) -> str:
        self._write([root], self._model)
        return self._model.written[root].text

    def arguments(self, node: Expr) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """A call's arguments, with text in place of its expressions."""
        self._write(node.inputs, self._model)
        return node.arguments([self._model.written[child] for child in node.inputs])

    def _write(self, roots: Iterable[Expr], scope: Scope) -> None:
        written = scope.written
        for node in topological(roots, lambda n: n in written or n.op is STEP):
            if node in written:
                continue
            if node.op is STEP:
                written[node] = self._step(node, scope)
                continue
            for child in node.inputs:
                if len(written[child].text) > LONGEST_OPERAND and child.op is not REFERENCE:
                    self._make_local(child, scope)
            written[node] = self._text(node, [written[child] for child in node.inputs])
            if node.op is SCAN or (scope.uses[node] > 1 and not _is_trivial(node)):
                self._make_local(node, scope)

    def _make_local(self, node: Expr, scope: Scope) -> None:
        name = f"_{next(self._numbers)}"
        scope.lines.append(f"{name} = {scope.written[node].text}")
        scope.written[node] = Text(name)

    def _step(self, step: Expr, outer: Scope) -> Text:
        carries, elements, updates, outputs = step.arguments()[0]
        results = [*updates, *outputs]
        nodes = topological(results, outer.written.__contains__)
        inside = _needing_arguments(nodes, outer.written)
        self._write([node for node in nodes if node not in inside], outer)

        number = next(self._numbers)
        names = _numbered(f"_carry{number}", carries) | _numbered(f"_x{number}", elements)
        body = Scope(ChainMap(names, outer.written), _uses(inside, results), [])
        self._write(results, body)
        carry, x, update, output = (
            _packed([body.written[node] for node in part]) for part in step.arguments()[0]
        )
        body.lines.append(f"return {update}, {output if outputs else None}")
        header = f"step _step{number}({carry}, {x}) {{"
        outer.lines.extend([header, *(INDENT + line for line in body.lines), "}"])
        return Text(f"_step{number}")

    def _text(self, node: Expr, inputs: list[Text]) -> Text:
        if node.op is REFERENCE:
            return Text(spelling.name_text(node.attrs[0]))
        if node.op is CONSTANT:
            return Text(spelling.constant_text(node.attrs[0]))
        args, kwargs = node.arguments(inputs)
        if (function := spelling.user_function(node)) is not None:
            if node.op is OPAQUE:
                args, values = self._passed([args[1:], list(kwargs.values())])
                kwargs = dict(zip(kwargs, values))
            return _call(self._names[spelling.identity(function)], args, kwargs)
        if isinstance(node.op, FamilyCall):
            return _call(node.op.name, args, kwargs)
        if node.op is SCAN:
            return _call("scan", [args[0], Text(_packed(args[1])), Text(_packed(args[2]))], {})
        if node.op in (INPUT, TYPED):
            kwargs = {key: value for key, value in kwargs.items() if value is not None}
        special = None if kwargs else _operation(node.op.name, args)
        return special or _call(spelling.function_name(node.op.name), args, kwargs)

    def _passed(self, value: Any) -> Any:
        """Arguments, with a name in the place of each Python object that text cannot hold."""
        if type(value) in (list, tuple):
            return type(value)(map(self._passed, value))
        name = self._names.get((id(value),))
        return Text(f"passed({name!r})") if name and spelling.is_foreign(value) else value


def _uses(nodes: Iterable[Expr], roots: Iterable[Expr]) -> Counter[Expr]:
    return Counter(itertools.chain((child for node in nodes for child in node.inputs), roots))


def _needing_arguments(nodes: Sequence[Expr], written: Container[Expr]) -> set[Expr]:
    """The nodes that can be written only inside a step, because they read its arguments."""
    needs: dict[Expr, set[Expr]] = {}
    for node in nodes:
        if node not in written:
            found = {node} if node.op is ARGUMENT else set()
            needs[node] = found.union(*(needs.get(child, ()) for child in node.inputs))
            if node.op is STEP:
                needs[node].difference_update(*node.arguments()[0][:2])
    return {node for node, arguments in needs.items() if arguments}


def _is_trivial(node: Expr) -> bool:
    """Whether it reads better repeated than named."""
    if isinstance(node, Distribution) or node.op in (REFERENCE, INPUT):
        return True
    is_lookup = node.op.name in ("getitem", "levels", "shape", "size")
    return is_lookup and all(child.op in (REFERENCE, SCAN) for child in node.inputs)


def _numbered(stem: str, nodes: Sequence[Expr]) -> dict[Expr, Text]:
    return {n: Text(stem if len(nodes) == 1 else f"{stem}_{i}") for i, n in enumerate(nodes, 1)}


def _packed(parts: Sequence[Any]) -> str:
    return value_text(parts[0] if len(parts) == 1 else tuple(parts))


def _operation(name: str, args: Sequence[Any]) -> Text | None:
    """A call that has a spelling of its own."""
    if name in spelling.OPERATORS and len(args) == 2:
        symbol, binding = spelling.OPERATORS[name]
        if binding == POWER:
            return Text(f"{value_text(args[0], ATOM)}**{value_text(args[1], UNARY)}", POWER)
        left = value_text(args[0], binding + (binding == COMPARISON))
        return Text(f"{left} {symbol} {value_text(args[1], binding + 1)}", binding)
    if not args or not isinstance(args[0], Text):
        return None
    if name == "negative" and len(args) == 1:
        return Text(f"-{value_text(args[0], POWER)}", UNARY)
    subject = value_text(args[0], ATOM)
    if name == "getitem":
        return Text(f"{subject}[{key_text(args[1])}]")
    if name in spelling.ATTRIBUTES and len(args) == 1:
        return Text(f"{subject}.{name}")
    return _call(f"{subject}.{name}", args[1:], {}) if name in spelling.METHODS else None


def _call(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Text:
    keywords = [f"{spelling.name_text(key)}={value_text(value)}" for key, value in kwargs.items()]
    return Text(f"{name}({', '.join([*map(value_text, args), *keywords])})")


def key_text(key: Any) -> str:
    if isinstance(key, tuple) and key:
        items = [value_text(item) if isinstance(item, tuple) else key_text(item) for item in key]
        return ", ".join(items) + "," * (len(key) == 1)
    if isinstance(key, slice):
        bounds = (key.start, key.stop, key.step)[: 2 if key.step is None else 3]
        return ":".join("" if bound is None else value_text(bound) for bound in bounds)
    return value_text(key)


def value_text(value: Any, binding: int = COMPARISON) -> str:
    """An argument, in parentheses if it binds less tightly than its place needs."""
    if isinstance(value, list):
        return f"[{', '.join(map(value_text, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(value_text, value))}{',' * (len(value) == 1)})"
    if isinstance(value, slice):
        return _call("slice", (value.start, value.stop, value.step), {}).text
    if not isinstance(value, Text):
        text = spelling.scalar_text(value)
        value = Text(text, UNARY if text.startswith("-") else ATOM)
    return value.text if value.binding >= binding else f"({value.text})"
