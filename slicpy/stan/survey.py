"""Resolves a model for export, with stand-ins for the inputs that are declared but not bound."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from slicpy.arrays import Array, data, variable
from slicpy.arrays.axes import Shape
from slicpy.errors import ModelError
from slicpy.model.columns import Column
from slicpy.model.expr import Expr, references
from slicpy.model.program import Program, Statement
from slicpy.passes.labels import Coded
from slicpy.passes.lowering import Lowering, Scope, declared_shape
from slicpy.passes.resolve import Resolved, Resolver, complete

TRIAL_LENGTHS = (7, *range(2, 7), *range(8, 33), 64)


class Recording(Lowering):
    """Remembers the type of every expression, also within the steps of scans."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.typed: dict[Expr, Any] = {}

    def lower_node(self, node: Expr, scope: Scope) -> Any:
        result = self.typed[node] = self.apply(node, scope)
        self.typed.update((child, scope[child]) for child in node.inputs if child in scope)
        return result

    def apply(self, node: Expr, scope: Scope) -> Any:
        return super().lower_node(node, scope)


class Survey(Resolver):
    """`unbound` inputs have every open length and every integer scalar equal to `length`."""

    def __init__(self, program: Program, unbound: list[str], length: int) -> None:
        blanks = dict.fromkeys(unbound, Column(np.zeros(())))
        super().__init__(replace(program, values={**program.values, **blanks}))
        self.lower: Recording = Recording(self.lower.named, self.example)
        self.result.lowered = self.lower.lowered
        self.unbound, self.length = unbound, length
        self._stand_ins: dict[str, Array | Coded] = {}

    def given(self, name: str, shape: Shape = ()) -> Array | Coded:
        if name not in self.unbound:
            return super().given(name, shape)
        if name not in self._stand_ins:
            self._stand_ins[name] = self._stand_in(self.program[name])
            values = self._stand_ins[name]
            self.program.values[name] = Column(np.zeros(values.shape))  # type: ignore[index]
        return self._stand_ins[name]

    def _read_early(self, name: str) -> Array | Coded:
        """Its declared shape may need inputs that have not had their turn."""
        declared = self.program[name].declared
        for other in (
            references([declared]) if declared is not None and name in self.unbound else ()
        ):
            self.result.named.setdefault(other.attrs[0], self.given(other.attrs[0]))
        return super()._read_early(name)

    def _stand_in(self, statement: Statement) -> Array | Coded:
        assert statement.declared is not None
        declared, dtype = self.lower(statement.declared)
        lengths = () if declared is None else declared_shape(declared)
        shape = tuple(self.length if n is None else n for n in lengths)
        if dtype in (None, "float"):
            return variable(statement.name, shape)
        if not shape and dtype in ("int", "uint"):
            return data(self.length, statement.name)
        # Ones, and one zero: valid as counts, as outcomes and as positions, with two levels.
        values = np.minimum(np.arange(np.prod(shape, dtype=int)), 1).reshape(shape)
        codes = data(values.astype(bool if dtype == "bool" else int), statement.name, shape)
        labels = np.array(["a", "b"], object)
        return Coded(codes, labels, statement.name) if dtype == "str" else codes


def survey(program: Program) -> tuple[Resolved, Recording, list[str]]:
    """The resolved model, the types of its expressions, and the names that have no values."""
    unbound = [
        name
        for name, statement in program.statements.items()
        if statement.declared is not None and name not in program.values
    ]
    errors = []
    for length in TRIAL_LENGTHS if unbound else TRIAL_LENGTHS[:1]:
        resolver = Survey(program, unbound, length)
        try:
            resolved = resolver.run()
        except ModelError as error:
            errors.append(error)
            continue
        try:
            return complete(resolved), resolver.lower, unbound
        except ModelError as error:
            if resolved.waiting:
                error.message += " Or declare its type, with sl.input(shape=..., dtype=...)."
            raise
    raise errors[0]
