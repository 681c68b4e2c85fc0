"""Builds a model from its text form, by the same block that a `with` statement fills."""

from __future__ import annotations

import functools
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from lark import Token, Tree

from slicpy.arrays import FUNCTIONS
from slicpy.distributions import Family
from slicpy.errors import ModelError
from slicpy.language import vocabulary
from slicpy.language.block import Block
from slicpy.language.submodels import MOST_STATEMENTS, Application
from slicpy.model.distribution import Distribution, Tilde, open_block
from slicpy.model.expr import ARGUMENT, OPAQUE, STEP, Expr, Opaque, as_expr, call, references
from slicpy.model.program import Program
from slicpy.text import reading, spelling
from slicpy.text.reading import Reader, name_of, parts
from slicpy.text.syntax import Source, first_token

Builders = ChainMap[str, Callable[..., Any]]


def parse_program(text: str | bytes, functions: Mapping[str, Any], file: str) -> Program:
    source = Source(text, file)
    own = {name: _builder(name, function) for name, function in functions.items()}
    built_in = _built_in() | {"passed": functools.partial(_passed, functions)}
    token = open_block.set(None)  # The text's ~ are no part of a block that the caller has open.
    try:
        tree = source.tree()
        _check_size(source, tree)
        return _Statements(source, ChainMap(own, built_in)).program(tree)
    except ModelError as error:
        error.__context__ = None  # Dask would pickle it too, and the parser's own errors cannot be.
        raise
    finally:
        open_block.reset(token)


def _check_size(source: Source, root: Tree) -> None:
    """Count what the submodels will add before copying any: a few lines can ask for billions."""
    sizes: dict[str, int] = {}
    counts, total = [0], 0  # a count for each definition that is open
    stack: list[tuple[Any, bool]] = [(root, False)]
    while stack:
        tree, is_leaving = stack.pop()
        if is_leaving:
            sizes[name_of(tree.children[1])] = counts.pop()
            continue
        if tree.data == "submodel":
            counts.append(0)
            stack.append((tree, True))
        stack += [(child, False) for child in tree.children[::-1] if isinstance(child, Tree)]
        if tree.data == "call":
            added = sizes.get(name_of(tree.children[0]), 1) - 1
        else:
            added = tree.data == "draw" or (tree.data == "assign" and not _is_local(tree))
        counts[-1] += added
        if (total := total + added) > MOST_STATEMENTS:
            message = f"a text may come to at most {MOST_STATEMENTS:,} statements. Use arrays."
            raise source.located(ModelError(message), first_token(tree))


def _is_local(assignment: Tree) -> bool:
    return first_token(assignment).startswith("_")


def _built_in() -> dict[str, Callable[..., Any]]:
    return {
        **{spelling.function_name(n): functools.partial(call, f) for n, f in FUNCTIONS.items()},
        **vocabulary.CONSTRUCTORS,
        **{name: getattr(vocabulary, name) for name in spelling.KEYWORDS},
        "scan": reading.scan,
        "slice": slice,
    }


def _builder(name: str, given: Any) -> Callable[..., Any]:
    """What a call of the user's function or distribution builds, without running it."""
    record = getattr(given, "family", None) or getattr(given, "opaque", given)
    if isinstance(record, Family):
        return vocabulary.constructor(record)
    record = record if isinstance(record, Opaque) else Opaque(given)

    def build(*args: Any, **kwargs: Any) -> Expr:
        if not callable(record.function):
            raise ModelError(f"functions['{name}'] must be a function or an sl.distribution.")
        return call(OPAQUE, replace(record, name=name), *args, **kwargs)

    return build


def _passed(functions: Mapping[str, Any], name: str) -> Any:
    """A Python object among the arguments of an opaque function."""
    if name not in functions:
        raise ModelError(f"this object must be passed by name: functions={{{name!r}: ...}}.")
    return functions[name]


def _tilde(right: Any) -> Tilde:
    if not isinstance(right, Distribution | Application):
        raise ModelError("a ~ needs a distribution or a submodel after it. For a value, use =.")
    return Tilde(right)


def _apply(program: Program, /, *args: Any, **arguments: Any) -> Application:
    if args:
        raise ModelError("a submodel takes its arguments by name, as in effects(n=3).")
    for name, right in arguments.items():
        if isinstance(right, Distribution | Application):
            raise ModelError(f"a distribution or submodel needs its ~. Write {name} ~ ...")
    return Application(program, arguments)


def _expressions(right: Any) -> list[Expr]:
    if isinstance(right, Tilde):
        return _expressions(right.source)
    if isinstance(right, Application):
        return [e for value in right.arguments.values() for e in _expressions(value)]
    return [right if isinstance(right, Expr) else as_expr(right)]


class _Statements:
    """One model, or submodel. Each statement of the grammar has a method of the same name."""

    def __init__(self, source: Source, functions: Builders) -> None:
        self.source, self.block, self.functions = source, Block(), functions.new_child()
        self.read = Reader(source, self.functions, self.block.lineage, _tilde)
        self.owners: tuple[str, ...] = ()
        self.within: dict[str, tuple[str, ...]] = {}
        self.returns: Token | None = None

    def program(self, body: Tree) -> Program:
        self._run(body.children)
        with self.source.at(self.returns or first_token(body)):
            program = self.block.finish()
        statements = dict(program.statements)
        for name, statement in statements.items():
            outermost = statement.within[0] if statement.within else statement.name
            if owners := self.within.get(outermost) or self.within.get(statement.variable):
                statements[name] = replace(statement, within=(*owners, *statement.within))
        return replace(program, statements=statements)

    def _run(self, statements: list[Any]) -> None:
        for tree in statements:
            with self.source.at(first_token(tree)):
                if self._in_step and tree.data not in ("assign", "unpack", "step"):
                    raise ModelError("a step holds only locals, and then `return carry, output`.")
                getattr(self, f"_{tree.data}")(*tree.children)

    @property
    def _in_step(self) -> bool:
        return len(self.read.locals.maps) > 1

    def _draw(self, target: Tree, right: Tree) -> None:
        tilde = _tilde(self.read(right))
        if target.data != "index":
            self._define(_name(target), tilde)
            return
        token, key = _name(target.children[0]), self.read(target.children[1])
        tilde.position = self.source.position(token)
        whole = self.read(target.children[0])
        if not isinstance(whole, Expr):
            raise ModelError("only a slice of a name can be observed.")
        self._mention([whole[key], *_expressions(tilde)], token)
        self.block.observe(whole, key, tilde)
        self.within[next(reversed(self.block.statements))] = self.owners

    def _assign(self, target: Tree, right: Tree) -> None:
        self._bind(_name(target), self.read(right))

    def _unpack(self, *items: Any) -> None:
        value = self.read(items[-1])
        if isinstance(value, tuple | list) and len(value) != len(items) - 1:
            raise ModelError(f"{len(items) - 1} names cannot take {len(value)} values.")
        value = value if isinstance(value, tuple | list) else as_expr(value)
        for number, token in enumerate(items[:-1]):
            self._bind(token, value[number])

    def _bind(self, token: Token, value: Any) -> None:
        name = name_of(token)
        if self._in_step or name.startswith("_"):
            # As an array, a list is shared rather than copied by each of its uses.
            is_nested = isinstance(value, list | tuple | slice)
            self.read.locals[name] = as_expr(value) if is_nested else value
        elif isinstance(value, Distribution | Application):
            raise ModelError(f"a distribution or submodel needs a ~, not =. Write {name} ~ ...")
        else:
            self._define(token, value)

    def _define(self, token: Token, right: Any) -> None:
        self._mention(_expressions(right), token)
        self.block.define(name_of(token), right, self.source.position(token))
        self.within[name_of(token)] = self.owners

    def _mention(self, expressions: list[Expr], token: Token) -> None:
        for node in references(expressions):
            self.block.read(node.attrs[0], self.source.position(token))

    def _inputs(self, _: Token, *names: Token) -> None:
        for token in names:
            self._mention([as_expr(self.read(Tree("variable", [token])))], token)
            self.within.setdefault(name_of(token), self.owners)

    def _returns(self, _: Token, name: Token) -> None:
        if self.returns is not None:
            raise ModelError(f"the model returns '{self.returns}' already.")
        self.returns, self.block.returns = name, name_of(name)

    def _submodel(self, _: Token, name: Token, body: Tree) -> None:
        if name_of(name) in self.functions.maps[0]:
            raise ModelError(f"the submodel '{name}' is defined twice. Rename one of them.")
        program = _Statements(self.source, self.functions).program(body)
        self.functions[name_of(name)] = functools.partial(_apply, program)

    def _within(self, _: Token, name: Token, body: Tree) -> None:
        self.owners += (name_of(name),)
        self._run(body.children)
        self.owners = self.owners[:-1]

    def _step(self, _: Token, name: Token, carry: Tree, x: Tree, body: Tree) -> None:
        if not name.startswith("_"):
            raise ModelError(f"a step is a local, so its name starts with _. Write _{name}.")
        last: Any = body.children[-1] if body.children else None
        if last is None or last.data != "result":
            raise ModelError("a step ends with `return carry, output`; the output may be None.")
        names = [name_of(token) for token in (*carry.children, *x.children)]  # type: ignore[arg-type]
        arguments = {name: Expr(ARGUMENT, (), ()) for name in names}
        if len(arguments) != len(names):
            raise ModelError("two arguments of this step have the same name.")
        self.read.locals = self.read.locals.new_child(dict(arguments))
        self._run(body.children[:-1])
        with self.source.at(last.children[0]):
            updates, outputs = ([*map(as_expr, parts(self.read(t)))] for t in last.children[1:])
            if len(updates) != (count := len(carry.children)):
                raise ModelError(f"this step takes {count} carries, but returns {len(updates)}.")
        self.read.locals = self.read.locals.parents
        leaves = list(arguments.values())
        self.read.locals[name_of(name)] = call(
            STEP, leaves[:count], leaves[count:], updates, outputs
        )

    def _result(self, *_: Any) -> None:
        raise ModelError("`return` ends a step. For a submodel's value, write `returns name`.")


def _name(target: Any) -> Token:
    if target.data == "literal":
        word = target.children[0]
        raise ModelError(f"{word} is a value. To use it as a name, write `{word}` in backticks.")
    if target.data != "variable":
        raise ModelError("the left side must be a name or, before a ~, a slice of a name.")
    return target.children[0]
