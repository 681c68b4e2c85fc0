"""The object that users hold: a block while it is open, and then an immutable model."""

from __future__ import annotations

import traceback
from contextvars import Token
from dataclasses import fields, replace
from importlib.util import find_spec
from typing import Any

from slicpy.errors import ModelError, Position, TraceError, suggestion
from slicpy.language.binding import checked, with_table, with_values
from slicpy.language.block import Block
from slicpy.language.submodels import Application
from slicpy.language.swaps import Revision, swapped
from slicpy.model.distribution import Distribution, Tilde, open_block
from slicpy.model.expr import Expr, as_expr, caller, reference, references
from slicpy.model.program import Program
from slicpy.text.printing import program_text
from slicpy.text.spelling import user_functions

_BOUND_PARTS = [
    part.name
    for part in fields(Program)
    if part.init and part.name not in ("statements", "returns", "lineage")
]


def _is_numpy_refusing_a_size(error: BaseException) -> bool:
    """`np.zeros(m.n)` puts its own words in the place of the traced value's refusal."""
    complaint, _, size = str(error).partition(", got ")
    is_about_size = complaint == "expected a sequence of integers or a single integer"
    return is_about_size and size.strip("'\"")[:1].isalpha()


class Model:
    """A probabilistic model. Write it in a `with` block; call it to bind, pin or swap.

    Every public attribute is one of your names, so the verbs are functions of the package.

    Args:
        returns: The name that stands for this model as a submodel; by default the last one.
    """

    __slots__ = ("_block", "_program", "_token")
    _block: Block | None
    _program: Program | None
    _token: Token[Any] | None

    def __init__(self, returns: str | None = None) -> None:
        self._block, self._program, self._token = Block(returns), None, None

    def __enter__(self) -> Model:
        if self._block is None or self._token is not None:
            message = "A model's block runs once. To change a model: with sl.revise(model) as m:"
            raise ModelError(message, position=caller())
        self._token = open_block.set(self._block)
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, *_: object) -> None:
        assert self._block is not None and self._token is not None
        open_block.reset(self._token)
        block, self._block, self._token = self._block, None, None
        if kind is None:
            program = block.finish()
            self._program = checked(program) if program.values else program
        elif kind is TypeError and error and _is_numpy_refusing_a_size(error):
            message = "NumPy cannot take a traced size. Use sl.zeros, sl.ones, sl.full or sl.eye."
            frame = traceback.extract_tb(error.__traceback__)[0]
            position = Position(frame.filename, frame.lineno or 0)
            raise TraceError(message, position=position) from error
        elif kind is ValueError and error and isinstance(error.__cause__, TraceError):
            message = "A NumPy array cannot hold a traced value. Collect a list, and use sl.array."
            raise TraceError(message, position=error.__cause__.position) from error

    def __getattr__(self, name: str) -> Expr:
        if name.startswith("_"):
            raise AttributeError(name)
        if self._block is not None:
            return self._block.read(name)
        program = program_of(self)
        if name not in program.statements:
            raise AttributeError(
                f"The model has no '{name}'. {suggestion(name, program.statements)} "
                "Verbs are functions of the package, as in sl.sample(model)."
            )
        return reference(name, program.lineage)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in Model.__slots__:
            object.__setattr__(self, name, value)
        elif self._block is None or self._token is None:
            message = (
                "a model takes statements only inside its `with` block. To change one, use "
                f"model({name}=...) or `with sl.revise(model) as m:`; both make a new model."
            )
            raise ModelError(message, name, caller())
        else:
            self._block.define(name, value)

    def __call__(self, table: Any = None, /, **changes: Any) -> Any:
        """A new model: with a table's columns bound, and each keyword bound, pinned or swapped."""
        program = program_of(self)
        for name, right in changes.items():
            if isinstance(right, Distribution | Model | Application):
                message = f"a distribution or submodel needs its ~. Write {name}=~..."
                raise ModelError(message, name, caller())
            if isinstance(right, Tilde):
                right.assigned()
        swaps = {name: right for name, right in changes.items() if _is_traced(right)}
        foreign = {n: right for n, right in swaps.items() if _is_foreign(right, program.lineage)}
        if table is None and any(isinstance(right, Tilde) for right in foreign.values()):
            return Application(program, changes)  # The other keywords may name what it brings.
        if own := {name: right for name, right in swaps.items() if name not in foreign}:
            program = swapped(program, own)
        values = {name: value for name, value in changes.items() if name not in swaps}
        if table is None:
            program = with_values(program, values)
        else:
            program = with_table(program, table, values)
        for name in foreign:
            program[name]
        return Application(program, foreign) if foreign else model_of(checked(program))

    def __invert__(self) -> Tilde:
        return Tilde(Application(program_of(self)))

    def _as_argument(self, function: Any) -> Any:
        return Application(program_of(self))._as_argument(function)

    def __dir__(self) -> list[str]:
        names = self._program.statements if self._program else ()
        return [name for name in names if name.isidentifier()]

    def __copy__(self) -> Model:
        return self

    def __deepcopy__(self, memo: Any) -> Model:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        program = program_of(self)
        positions = {name: statement.position for name, statement in program.statements.items()}
        bound = {part: getattr(program, part) for part in _BOUND_PARTS}
        return _unpickled, (program_text(program), user_functions(program), positions, bound)

    def __str__(self) -> str:
        """The text form, which `sl.parse` reads. It holds no bound values."""
        return repr(self) if self._program is None else program_text(self._program)

    def _repr_latex_(self) -> str | None:
        """Its equations, for a notebook. Without SymPy, the notebook shows the text form."""
        if self._program is None or find_spec("sympy") is None:
            return None
        from slicpy.text.equations import equations

        return equations(self._program)

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(str(self))

    def __repr__(self) -> str:
        return f"<slicpy.Model of {', '.join(dir(self)) or 'no names yet'}>"


def _unpickled(
    text: str, functions: dict[str, Any], positions: dict[str, Any], bound: dict[str, Any]
) -> Model:
    from slicpy.language.parsing import parse_program

    program = parse_program(text, functions, "<text>")
    statements = {n: replace(s, position=positions.get(n)) for n, s in program.statements.items()}
    return model_of(replace(program, statements=statements, **bound))


def _is_traced(right: Any) -> bool:
    if isinstance(right, list | tuple):
        return len(right) < 1000 and any(map(_is_traced, right))
    return isinstance(right, Expr | Tilde)


def _is_foreign(right: Any, lineage: object) -> bool:
    """Whether it mentions names of another model, into which this one must be going."""
    source = right.source if isinstance(right, Tilde) else as_expr(right)
    if isinstance(source, Application):
        return any(_is_foreign(value, lineage) for value in source.arguments.values())
    return any(node.attrs[1] is not lineage for node in references([source]))


def model_of(program: Program) -> Model:
    model = Model()
    model._block, model._program = None, program
    return model


def program_of(model: Model) -> Program:
    """The statements and values of a finished model."""
    if isinstance(model, Application):
        name = next(iter(model.arguments))
        raise ModelError(
            f"'{name}' was given an expression in the names of another model, so this can only be "
            "that one's submodel. Use the model's own names, in `with sl.revise(model) as m:`."
        )
    if not isinstance(model, Model):
        hint = " Its model is fit.model." if hasattr(type(model), "model") else ""
        raise TypeError(f"A slicpy model is needed here, not a {type(model).__name__}.{hint}")
    if model._program is None:
        state = "has not ended" if model._block is not None else "ended with an error"
        raise ModelError(
            f"This model's `with` block {state}, so it cannot be used.", None, caller()
        )
    return model._program


def revise(model: Model) -> Model:
    """A block of swaps and new statements, which may use the model's names in any order.

    After `with sl.revise(model) as m:`, `m` is the new model, and `model` is as it was.
    """
    revised = Model()
    revised._block = Revision(program_of(model))
    return revised


def do(model: Model, /, **values: Any) -> Model:
    """Intervene: set each value, and drop its own term from the density."""
    program = program_of(model)
    for statement in program.statements.values():
        if statement.variable in values and statement.name != statement.variable:
            message = (
                f"it is observed in slices. To change its data: model({statement.variable}=...)."
            )
            raise ModelError(message, statement.variable, caller())
    if computed := {name: value for name, value in values.items() if _is_traced(value)}:
        program = swapped(program, computed)
    plain = {name: value for name, value in values.items() if name not in computed}
    return model_of(checked(with_values(program, plain, intervene=True)))


def unpin(model: Model, *names: str) -> Model:
    """Take back bound data, pins or interventions."""
    program = program_of(model)
    statements = dict(program.statements)
    for name in names:
        if name in program.values:
            continue
        statement = program[name]
        is_pinned = (
            statement.is_random and statement.value is not None and not statement.value_reads
        )
        if not (statement.within and is_pinned):
            raise ModelError(
                f"it has no value to take back. {suggestion(name, program.values)}", name
            )
        statements[name] = replace(statement, value=None)  # a submodel's keyword pinned it
    return model_of(checked(replace(program.without_values(names), statements=statements)))
