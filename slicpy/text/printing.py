"""Writes a model's statements as text, from which the same statements can be read."""

from __future__ import annotations

from slicpy.model.expr import Expr
from slicpy.model.program import Program, Statement, remembered
from slicpy.text.spelling import name_text, user_functions
from slicpy.text.writing import INDENT, Writer, key_text, value_text


@remembered
def program_text(program: Program) -> str:
    """The text form. It holds no bound values."""
    printer = _Printer(program)
    for statement in program.statements.values():
        printer.add(statement)
    return printer.finish()


class _Printer:
    """An input gets a line only where reading would not put it in the same place anyway."""

    def __init__(self, program: Program) -> None:
        self._program = program
        roots = [e for statement in program.statements.values() for e in statement.expressions]
        self._write = Writer(roots, user_functions(program))
        self._lines: list[str] = []
        self._within: tuple[str, ...] = ()
        self._seen: set[str] = set()
        self._inputs: list[str] = []
        self._last: str | None = None

    def add(self, statement: Statement) -> None:
        is_plain_input = statement.is_input and statement.declared is None
        if is_plain_input and not statement.within:
            self._inputs.append(statement.name)
            return
        self._declare_inputs(implied=statement.mentions)
        self._enter(statement.within)
        self._seen.update(statement.mentions)
        name = name_text(statement.variable)
        is_unread = statement.needs_data and statement.name not in self._seen
        if is_plain_input or (is_unread and len(statement.expressions) == 1):
            self._emit(f"input {name}")
        self._seen.add(statement.name)
        if statement.name != statement.variable:
            assert statement.value is not None
            name += f"[{key_text(self._write.arguments(statement.value)[0][1])}]"
        else:
            for expression in (statement.declared, statement.value):
                if expression is not None:
                    self._emit(f"{name} = {self._value(expression)}")
        if statement.distribution is not None:
            self._emit(f"{name} ~ {self._write(statement.distribution)}")
        self._last = self._last if is_plain_input else statement.variable

    def finish(self) -> str:
        self._declare_inputs(implied=())
        self._enter(())
        if self._program.returns not in (self._last, None):
            self._emit(f"returns {name_text(self._program.returns or '')}")
        return "\n".join(self._lines)

    def _value(self, expression: Expr) -> str:
        """`a = 2` and `a = [1, 2]` are held as calls of `array`."""
        if expression.op.name == "array" and not expression.inputs:
            args, kwargs = expression.arguments()
            if len(args) == 1 and not kwargs:
                return value_text(args[0])
        return self._write(expression)

    def _declare_inputs(self, implied: tuple[str, ...]) -> None:
        waiting, self._inputs = self._inputs, []
        known = set(waiting)
        implicit = [name for name in implied if name in known]
        if implicit != waiting:
            self._enter(())
            self._emit(f"input {', '.join(map(name_text, waiting))}")

    def _enter(self, within: tuple[str, ...]) -> None:
        while self._within != within[: len(self._within)]:
            self._within = self._within[:-1]
            self._emit("}")
        for owner in within[len(self._within) :]:
            self._emit(f"within {name_text(owner)} {{")
            self._within += (owner,)

    def _emit(self, line: str) -> None:
        indent = INDENT * len(self._within)
        self._lines += [indent + text for text in (*self._write.lines, line)]
        self._write.lines.clear()
