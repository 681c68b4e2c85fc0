"""What is known of each name, however much of the model is bound."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from slicpy.arrays.axes import Shape, levels_of
from slicpy.arrays.nodes import topological
from slicpy.distributions.law import Support
from slicpy.model.distribution import TAKE_DISTRIBUTIONS, Distribution
from slicpy.model.expr import Expr
from slicpy.model.program import Program, Statement
from slicpy.passes.activity import LIKELIHOOD, PREDICTION, Activity
from slicpy.passes.resolve import Resolved, resolve_bound
from slicpy.text.spelling import user_function
from slicpy.text.writing import Writer, value_text


class Facts(NamedTuple):
    """One name of a model.

    Attributes:
        role: "input", "unbound", "observed", "pinned", "set by do", "random", "computed" or
            "factor".
        shape: None while it waits for data.
        axes: Each axis in words, such as "subject: 18". Without data, what `n=` says of them.
        distribution: The family's name, or "".
        constraint: Its support, such as "> 0", or "".
    """

    name: str
    activity: Activity
    role: str
    shape: tuple[int, ...] | None
    axes: tuple[str, ...]
    distribution: str = ""
    constraint: str = ""

    @property
    def shape_text(self) -> str:
        if not self.axes:
            return "?" if self.shape is None else "scalar"
        return f"({', '.join(self.axes)})"


def facts_of(program: Program) -> dict[str, Facts]:
    """The facts of each statement, and then of the quantities that observations add."""
    resolved = resolve_bound(program)
    found = {name: _facts(statement, resolved) for name, statement in program.statements.items()}
    parts: dict[str, list[str]] = {}
    for name, statement in program.statements.items():
        if name in resolved.classes.observed:
            parts.setdefault(statement.variable, []).append(name)
    for variable, names in parts.items():
        site = resolved.sites.get(names[0]) if len(names) == 1 else None
        shapes = (site.batch_shape, site.shape) if site else (None, None)
        for name, shape in zip((variable + LIKELIHOOD, variable + PREDICTION), shapes):
            role = "computed" if name.endswith(LIKELIHOOD) else "random"
            found[name] = Facts(name, Activity.GENERATED_QUANTITY, role, *_described(shape))
    return found


def _facts(statement: Statement, resolved: Resolved) -> Facts:
    name, law = statement.name, statement.distribution
    site, value = resolved.sites.get(name), resolved.named.get(name)
    shape, axes = _described((len(value),) if isinstance(value, tuple) else _shape(site or value))
    facts = Facts(name, resolved.classes.activity[name], _role(statement, resolved), shape, axes)
    if not (isinstance(law, Distribution) and statement.is_random):
        return facts
    if shape is None and (n := law.modifiers.get("n")) is not None:
        facts = facts._replace(axes=tuple(map(_brief, n if isinstance(n, tuple | list) else [n])))
    constraint = site.law.support.describe() if site else _written_constraint(law)
    if site:  # A support has no name for a bound that varies.
        written = {side: _brief(bound) for side, bound in law.modifiers.items()}
        constraint = re.sub("lower|upper", lambda side: written.get(side[0], side[0]), constraint)
    return facts._replace(distribution=law.op.name, constraint=constraint)


def _brief(value: Any) -> str:
    """A size or a bound as it was written, if that is short."""
    if not isinstance(value, Expr):
        return value_text(value) if isinstance(value, int | float) else "..."
    if len(nodes := topological([value])) > 8 or any(map(user_function, nodes)):
        return "..."
    write = Writer([value], {})
    text = write(value)
    return "..." if write.lines or len(text) > 40 else text


def _shape(value: Any) -> Shape | None:
    return None if value is None else value.shape


def _described(shape: Shape | None) -> tuple[tuple[int, ...] | None, tuple[str, ...]]:
    if shape is None:
        return None, ()
    return tuple(map(int, shape)), tuple(map(_axis_text, shape))


def _axis_text(length: int) -> str:
    levels = levels_of(length)
    return f"{levels.name or 'labels'}: {int(length)}" if levels else str(int(length))


def _role(statement: Statement, resolved: Resolved) -> str:
    name, program = statement.name, resolved.program
    if name in program.intervened:
        return "set by do"
    if resolved.waiting.get(name) == name:
        return "unbound"
    if name in resolved.classes.observed:
        return "observed"
    if statement.is_input or statement.is_factor:
        return "input" if statement.is_input else "factor"
    if name in program.values or name in resolved.classes.conditioned:
        return "pinned"
    return "random" if statement.is_random else "computed"


def _written_constraint(law: Distribution) -> str:
    """The family's own support, unless it depends on the arguments, and then the modifiers."""
    support, modifiers = law.family.support, law.modifiers
    is_fixed = isinstance(support, Support) and law.op.name not in TAKE_DISTRIBUTIONS
    words = [support.describe()] if is_fixed else []
    if law.op.name != "censored":
        bounds = {">=": modifiers.get("lower"), "<=": modifiers.get("upper")}
        words += [f"{sign} {_brief(bound)}" for sign, bound in bounds.items() if bound is not None]
    words += ["ordered"] if modifiers.get("ordered") else []
    return ", ".join(words[1:] if words[1:] and words[0] == "real" else words) or "?"
