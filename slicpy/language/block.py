"""Collects statements while a `with` block runs."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from slicpy.arrays.nodes import topological
from slicpy.errors import ModelError, Position, TraceError, suggestion
from slicpy.language.circles import untangled
from slicpy.language.submodels import MOST_STATEMENTS, definition
from slicpy.model.distribution import FACTOR, Distribution, Tilde, distribution
from slicpy.model.expr import ARGUMENT, INPUT, REFERENCE, STEP, Expr, caller, reference, sketch
from slicpy.model.program import Program, Statement


class Block:
    """The statements so far. A name that is read before it is defined is an input."""

    def __init__(self, returns: str | None = None, lineage: object = None) -> None:
        self.returns, self.lineage = returns, lineage or object()
        self.statements: dict[str, Statement] = {}
        self.known = self.statements  # A revision also knows those of its model.
        self.unassigned: dict[Tilde, None] = {}
        self._last: str | None = None
        self._sliced: set[str] = set()

    def read(self, name: str, position: Position | None = None) -> Expr:
        if name not in self.statements:
            self.statements[name] = Statement(name, position=position or caller())
        return reference(name, self.lineage)

    def define(self, name: str, right: Any, position: Position | None = None) -> None:
        position = position or caller()
        if not name.isidentifier() or name.startswith("_"):
            message = "a name must be an identifier that does not start with an underscore."
            raise ModelError(message, name, position)
        if isinstance(right, Distribution) or hasattr(right, "_program") or _is_applied(right):
            message = f"a distribution or submodel needs its ~. Write m.{name} = ~..."
            raise ModelError(message, name, position)
        if isinstance(right, Expr) and right.op is INPUT:
            added = {name: Statement(name, declared=right, position=position)}
        else:
            right = right.assigned() if isinstance(right, Tilde) else right
            added = definition(name, right, self.lineage, position, self.known)
        self.add(added, name, position)
        self._last = name

    def observe(self, target: Expr, key: Any, tilde: Tilde) -> None:
        position = tilde.position
        if target.op is not REFERENCE or not isinstance(tilde.source, Distribution):
            message = "Only a slice of a name can be observed, and only under a distribution."
            raise TraceError(f"{message} Write m.y[...] = ~sl.normal(...).", position=position)
        whole = self.statements.get(target.attrs[0])
        if whole is not None and whole.distribution is not None:
            self._add_prior(whole, target[key], tilde.source, position)
            return
        name = f"{target.attrs[0]}[{sketch(key)}]"
        self.add(
            {name: Statement(name, target[key], tilde.source, position=position)}, name, position
        )
        self._last = target.attrs[0]
        self._sliced.add(target.attrs[0])

    def _add_prior(
        self, whole: Statement, part: Expr, law: Distribution, position: Position
    ) -> None:
        """As in Stan, a flat parameter may get its density slice by slice. Each is a factor."""
        assert whole.distribution is not None
        if whole.distribution.op.name != "flat" or law.op is FACTOR:
            message = (
                "it has a ~ already, so a slice cannot have another. To give a parameter its "
                f"prior in slices, declare it first: m.{whole.name} = ~sl.flat(n=...)."
            )
            raise ModelError(message, whole.name, position)
        terms = law.logpdf(part)
        if "weights" in law.modifiers:
            terms = terms * law.modifiers["weights"]
        names = (f"{whole.name}_prior_{number}" for number in itertools.count(1))
        name = next(name for name in names if name not in self.statements | self.known)
        factor = distribution(FACTOR, [terms], {})
        self.add({name: Statement(name, None, factor, position=position)}, name, position)
        self._last = whole.name

    def add(self, added: Mapping[str, Statement], name: str, position: Position) -> None:
        """Take the statements of one line, which defines `name`."""
        for key, statement in added.items():
            check_references(statement, self.lineage)
            if key in self.statements:
                statement = self._merged(self.statements[key], statement, name, position)
                del self.statements[key]
            self.statements[key] = statement
        if len(self.statements) > MOST_STATEMENTS:
            message = f"a model may have at most {MOST_STATEMENTS:,} statements. Use arrays."
            raise ModelError(message, name, position)

    def _merged(self, old: Statement, new: Statement, name: str, position: Position) -> Statement:
        """One `=` or a read, and then one `~`, observes. Any other pair is an error."""
        place = f"line {old.position.line}" if old.position else "an earlier line"
        is_own = new.name == name and old.within[-1:] in ((), (name,))
        if is_own and old.distribution is None and new.is_random and new.value is None:
            if name not in self._sliced:
                needs_data = old.value is None
                return replace(new, value=old.value, declared=old.declared, needs_data=needs_data)
        elif old.is_input and old.declared is None:
            if new.declared is not None:
                return new
            message = f"it was read on {place}, before this definition. Define it first."
            raise ModelError(message, new.name, position)
        if not is_own:
            owner = name if new.name != name else old.within[0]
            message = (
                f"the submodel '{owner}' has a name that flattens to this too (see {place}). "
                f"Rename one of them; to replace the submodel's, swap it: model({new.name}=~...)."
            )
            raise ModelError(message, new.name, position)
        message = f"it is defined twice, here and on {place}. Give one of them another name."
        raise ModelError(message, new.name, position)

    def check_assigned(self) -> None:
        for tilde in self.unassigned:
            tilde._as_argument(None)

    def finish(self) -> Program:
        self.check_assigned()
        if self.returns is not None and self.returns not in self.statements:
            hint = suggestion(self.returns, self.statements)
            raise ModelError(f"returns='{self.returns}' is not a name of the model. {hint}")
        return Program(untangled(self.statements), self.returns or self._last, self.lineage)


def _is_applied(right: Any) -> bool:
    return not isinstance(right, Expr) and hasattr(right, "program")


def check_references(statement: Statement, lineage: object) -> None:
    for node in topological(statement.expressions, lambda n: n.op is STEP):
        if node.op is ARGUMENT:
            message = "a step of a scan cannot define names. Return the value as its output."
            raise ModelError(message, statement.name, statement.position)
    for node in topological(statement.expressions):
        if node.op is REFERENCE and node.attrs[1] is not lineage:
            message = (
                f"it uses '{node.attrs[0]}' of another model. Pass values into a submodel by "
                "keyword, as in m.a = ~submodel(x=m.x), and read its names as m.a_name."
            )
            raise ModelError(message, statement.name, statement.position)
