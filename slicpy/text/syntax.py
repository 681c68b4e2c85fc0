"""From text to a syntax tree, with errors that give the line and the column."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken
from lark.lark import PostLex

from slicpy.errors import ModelError, ParseError, Position

DEEPEST_NESTING = 200
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_HINTS = {
    "~": "A ~ stands between a name and its distribution, as in y ~ normal(0, 1). "
    "For negation, write logical_not(x).",
    "<": "Comparisons cannot be chained: join them with &.",
    ">": "Comparisons cannot be chained: join them with &.",
    '"': "Its closing quote is missing.",
    "'": "Its closing quote is missing.",
}


class _BracketError(Exception):
    """Its arguments are a message and a token."""


class _Brackets(PostLex):
    """Drops newlines inside ( ) and [ ], and keeps brackets paired and shallow."""

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        opened: list[Token] = []
        for token in stream:
            if token in _CLOSERS:
                opened.append(token)
                if len(opened) > DEEPEST_NESTING:
                    message = f"brackets may be nested at most {DEEPEST_NESTING} deep."
                    raise _BracketError(f"{message} Give the inner parts names.", token)
            elif token in (")", "]", "}") and opened and token == _CLOSERS[opened[-1]]:
                opened.pop()
            elif token == "\n" and opened and opened[-1] != "{":
                continue
            yield token
        if opened:
            raise _BracketError(f"this {opened[-1]} is never closed.", opened[-1])


@functools.cache
def _parser() -> Lark:
    """A wheel has the grammar beside this file; a checkout has it in grammar/."""
    here = Path(__file__)
    grammar = here.with_name("slic.lark")
    if not grammar.exists():
        grammar = here.parents[2] / "grammar" / "slic.lark"
    return Lark(grammar.read_text("utf-8"), parser="lalr", lexer="basic", postlex=_Brackets())


class Source:
    """The text of a model, and the file that it came from."""

    def __init__(self, text: str | bytes, file: str) -> None:
        self.file = file
        self.text = _plain(text if isinstance(text, str) else self._decoded(text))

    def _decoded(self, raw: bytes) -> str:
        encoding = "utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8"
        try:
            return raw.decode(encoding)
        except UnicodeDecodeError as error:
            self.text = _plain(raw.decode(encoding, "replace"))
            before = _plain(raw[: error.start].decode(encoding, "replace")).split("\n")
            message = "this is not UTF-8 text. Save the file as UTF-8."
            raise self.error(message, len(before), len(before[-1]) + 1) from None

    def tree(self) -> Tree:
        try:
            return _parser().parse(self.text)
        except _BracketError as error:
            message, token = error.args
            raise self.error(message, token.line, token.column) from None
        except UnexpectedCharacters as error:
            message = f"{error.char!r} is not expected here. {_HINTS.get(error.char, '')}"
            raise self.error(message.strip(), error.line, error.column) from None
        except UnexpectedToken as error:
            token = error.token
            column = token.end_column if token.type == "$END" else token.column
            raise self.error(_complaint(token, error.expected), token.line, column) from None

    def error(self, message: str, line: int, column: int, name: str | None = None) -> ParseError:
        excerpt = self.text.split("\n", line)[line - 1]
        return ParseError(message, name, Position(self.file, line), column, excerpt)

    def position(self, token: Token) -> Position:
        return Position(self.file, token.line or 1)

    def located(self, error: ModelError, token: Token) -> ParseError:
        """The same error, at this token, unless it has a place in the text already."""
        if isinstance(error, ParseError):
            return error
        return self.error(error.message, token.line or 1, token.column or 1, error.name)

    @contextmanager
    def at(self, token: Token) -> Iterator[None]:
        try:
            yield
        except ModelError as error:
            raise self.located(error, token) from None
        except RecursionError:
            message = "this is nested too deeply. Give the inner parts names."
            raise self.located(ModelError(message), token) from None


def _plain(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _complaint(token: Token, expected: set[str]) -> str:
    if token.type in ("$END", "_END"):
        wanted = "a ~ or an = and a right side" if "TILDE" in expected else "a value"
        return f"the statement ends too soon: {wanted} should follow. To break a line, use ( )."
    hint = _HINTS.get(token[0], "") if token.type != "STRING" else ""
    if token.type in ("NAME", "NUMBER") and "RPAR" in expected:
        hint = "A comma, an operator or a closing bracket is missing before it."
    return f"{token[:40]!r} is not expected here. {hint}".strip()


def first_token(tree: Tree) -> Token:
    """A tree of brackets alone keeps no token, and gets an empty one that has no line."""
    stack: list[Tree | Token] = [tree]
    while stack:
        item = stack.pop()
        if isinstance(item, Token):
            return item
        stack += reversed(item.children)
    return Token("NAME", "")
