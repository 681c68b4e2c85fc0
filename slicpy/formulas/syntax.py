"""Reads a formula into a tree, by R's rules of precedence. Nothing in it is run."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from slicpy.errors import ModelError

LONGEST_TEXT = 100_000
DEEPEST_NESTING = 60

GRAMMAR = r"""
?start: either (TILDE either)?       -> chain
?either: both (EITHER both)*         -> chain
?both: negation (BOTH negation)*     -> chain
?negation: comparison | NOT negation -> prefix
?comparison: sum (COMPARE sum)?      -> chain
?sum: product (SIGN product)*        -> chain
?product: special (TIMES special)*   -> chain
?special: pair (SPECIAL pair)*       -> chain
?pair: signed (COLON signed)*        -> chain
?signed: power | SIGN signed         -> prefix
?power: atom (POWER signed)?         -> chain
?atom: NAME                          -> name
     | QUOTED                        -> quoted
     | NUMBER                        -> number
     | STRING                        -> string
     | "(" either ")"                -> brackets
     | "[" arguments "]"             -> items
     | NAME "(" arguments ")"        -> call
arguments: (argument ("," argument)*)?
?argument: either | NAME "=" either  -> keyword

TILDE: "~"
EITHER: "||" | "|"
BOTH: "&&" | "&"
NOT: "!"
COMPARE: "==" | "!=" | "<=" | ">=" | "<" | ">"
SIGN: "+" | "-"
POWER.2: "^" | "**"
TIMES: "*" | "/"
SPECIAL: "%in%" | "%/%" | "%%"
COLON: ":"
NUMBER.2: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?L?/
NAME: /([^\W\d]|\.)[\w.]*/
QUOTED: /`[^`]+`/
STRING: /"[^"]*"|'[^']*'/
%ignore /\s+/
"""


class Tree(NamedTuple):
    """A node of a formula. Equal text gives equal trees, whatever its spacing.

    `kind` is "name", "number", "string", "call", "keyword", "brackets", "prefix" or "chain". A
    chain is operands of one precedence, such as `a + b - c`; its `value` lists the operators.
    """

    kind: str
    value: Any
    parts: tuple[Tree, ...] = ()

    def __str__(self) -> str:
        parts = list(map(str, self.parts))
        match self.kind:
            case "name":
                return (
                    self.value if self.value.replace(".", "_").isidentifier() else f"`{self.value}`"
                )
            case "call":
                return f"{self.value}({', '.join(parts)})"
            case "keyword":
                return f"{self.value} = {parts[0]}"
            case "brackets":
                return f"({parts[0]})"
            case "prefix":
                return self.value + parts[0]
            case "chain":
                spaced = [sign if sign in (":", "^") else f" {sign} " for sign in self.value]
                return parts[0] + "".join(sign + part for sign, part in zip(spaced, parts[1:]))
        return repr(self.value)

    def is_chain(self, *operators: str) -> bool:
        return self.kind == "chain" and self.value[0] in operators

    def is_call(self, *names: str) -> bool:
        return self.kind == "call" and self.value in names

    def bare(self) -> Tree:
        """Without outer brackets."""
        return self.parts[0].bare() if self.kind == "brackets" else self

    def names(self) -> list[str]:
        """The columns that it mentions."""
        return [self.value] if self.kind == "name" else [n for p in self.parts for n in p.names()]


@functools.cache
def _parser() -> Any:
    import lark

    @lark.v_args(inline=True)
    class Builder(lark.Transformer):
        def chain(self, *items: Any) -> Tree:
            operators = tuple(str(sign).replace("**", "^") for sign in items[1::2])
            return Tree("chain", operators, items[::2]) if operators else items[0]

        def prefix(self, sign: str, operand: Tree) -> Tree:
            return Tree("prefix", str(sign), (operand,))

        def name(self, token: str) -> Tree:
            return Tree("name", str(token))

        def quoted(self, token: str) -> Tree:
            return Tree("name", token[1:-1])

        def number(self, token: str) -> Tree:
            value = float(token.rstrip("L"))
            return Tree("number", int(value) if value.is_integer() and value < 2**53 else value)

        def string(self, token: str) -> Tree:
            return Tree("string", token[1:-1])

        def brackets(self, inner: Tree) -> Tree:
            return Tree("brackets", None, (inner,))

        def arguments(self, *items: Tree) -> tuple[Tree, ...]:
            return items

        def items(self, items: tuple[Tree, ...]) -> Tree:
            return Tree("call", "c", items)

        def call(self, name: str, items: tuple[Tree, ...]) -> Tree:
            return Tree("call", str(name), items)

        def keyword(self, name: str, value: Tree) -> Tree:
            return Tree("keyword", str(name), (value,))

    return lark.Lark(GRAMMAR, parser="lalr", transformer=Builder())


def sides(text: str) -> tuple[Tree, Tree]:
    """What stands to the left and to the right of the `~`."""
    from lark import UnexpectedInput

    if not isinstance(text, str):
        raise ModelError(f'A formula is text, such as "y ~ x", not a {type(text).__name__}.')
    if len(text) > LONGEST_TEXT:
        raise ModelError(f"A formula may have at most {LONGEST_TEXT:,} characters.")
    try:
        tree: Tree = _parser().parse(text.removeprefix("\ufeff"))
    except UnexpectedInput as error:
        raise ModelError(_complaint(text.removeprefix("\ufeff"), error)) from None
    level = [tree]
    for _ in range(DEEPEST_NESTING):
        level = [part for node in level for part in node.parts]
    if level:
        raise ModelError(f"A formula may be nested at most {DEEPEST_NESTING} deep.")
    if not tree.is_chain("~"):
        raise ModelError('A formula needs an outcome, a ~ and then its terms, as in "y ~ x".')
    return tree.parts[0], tree.parts[1]


def _complaint(text: str, error: Any) -> str:
    if getattr(getattr(error, "token", None), "type", None) == "$END":
        return 'The formula ends too soon: close its brackets, or finish it, as in "y ~ x".'
    start = max(error.column - 41, 0)
    line = text.split("\n")[error.line - 1][start : start + 80].replace("\t", " ").rstrip()
    return (
        f"The formula cannot be read at line {error.line}, column {error.column}:\n"
        f"    {line}\n    {' ' * (error.column - 1 - start)}^\n"
        "Write outcome ~ terms, join terms with +, and put `backticks` around a column's name "
        "if it has spaces or signs in it."
    )
