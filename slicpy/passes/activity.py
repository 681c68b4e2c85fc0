"""Which names are data, which are sampled, and which can be drawn afterwards."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import StrEnum

from slicpy.errors import ModelError
from slicpy.model.program import Program, Statement, remembered
from slicpy.passes.traversal import forward, reverse

LIKELIHOOD, PREDICTION, HELD_OUT = "_likelihood", "_prediction", "_held_out"


class Activity(StrEnum):
    """The part that a name plays, as `sl.activity` gives it. It equals its own text."""

    DATA = "data"
    TRANSFORMED_DATA = "transformed data"
    PARAMETER = "parameter"
    TRANSFORMED_PARAMETER = "transformed parameter"
    GENERATED_QUANTITY = "generated quantity"


@dataclass(frozen=True)
class Classification:
    """Names of statements, by the part that they play.

    Attributes:
        varying: Those whose value differs from draw to draw.
        conditioned: The `~` that have a value and keep their term: observations and pins.
        observed: Of those, the observations. They have a likelihood and a prediction.
        needed: Those on which a conditioned `~` or a factor depends.
    """

    activity: dict[str, Activity]
    varying: frozenset[str]
    conditioned: frozenset[str]
    observed: frozenset[str]
    needed: frozenset[str]


@remembered
def _has_dependants(program: Program) -> dict[str, bool]:
    def reaches_a_term(statement: Statement, readers: dict[str, bool]) -> bool:
        return any(found or program[n].distribution is not None for n, found in readers.items())

    return reverse(program, reaches_a_term)


@remembered
def outcomes(program: Program) -> tuple[str, ...]:
    """The `~` on which no other `~` depends, and those that can only be observed."""
    has_dependants = _has_dependants(program)
    return tuple(
        name
        for name, s in program.statements.items()
        if s.is_random and (s.needs_data or s.value is not None or not has_dependants[name])
    )


def has_gaps(program: Program, name: str) -> bool:
    return name in program.values and program.values[name].missing is not None


@remembered
def classify(program: Program) -> Classification:
    def is_given(statement: Statement) -> bool:
        return statement.name in program.values or statement.needs_data

    def varies(statement: Statement, sources: dict[str, bool]) -> bool:
        if is_given(statement) or statement.is_input:
            return has_gaps(program, statement.name)
        if statement.is_random and statement.value is None:
            return True
        read = statement.reads if statement.is_factor else statement.value_reads
        return any(sources.get(name) or has_gaps(program, name) for name in read)

    varying = {name for name, found in forward(program, varies).items() if found}
    active = {n: s for n, s in program.statements.items() if n not in program.intervened}
    conditioned = {
        n for n, s in active.items() if s.is_random and (is_given(s) or s.value is not None)
    }

    def passes_on(statement: Statement, readers: dict[str, bool]) -> bool:
        """Whether the density depends on what this statement reads."""
        name = statement.name
        if name in active and (name in conditioned or statement.is_factor):
            return True
        return name in varying and any(readers.values())

    feeding = [name for name, found in reverse(program, passes_on).items() if found]
    needed = {source for name in feeding for source in program[name].reads}

    activity = {}
    for name, statement in program.statements.items():
        is_computed = statement.value is not None or statement.is_factor
        if name not in varying or (name in conditioned and name not in needed):
            is_derived = is_computed and name not in program.values
            activity[name] = Activity.TRANSFORMED_DATA if is_derived else Activity.DATA
        elif name in needed or statement.is_factor:
            activity[name] = Activity.TRANSFORMED_PARAMETER if is_computed else Activity.PARAMETER
        else:
            activity[name] = Activity.GENERATED_QUANTITY
    classes = Classification(activity, *map(frozenset, (varying, conditioned, (), needed)))
    observed = _observed(program, classes)
    for name in [name for name in program.statements if name in observed]:
        for added in (program[name].variable + LIKELIHOOD, program[name].variable + PREDICTION):
            if added in program.statements:
                message = f"an observed '{name}' adds a quantity of this name. Rename yours."
                raise ModelError(message, added, program[added].position)
            activity[added] = Activity.GENERATED_QUANTITY
    return replace(classes, observed=observed)


def _observed(program: Program, classes: Classification) -> frozenset[str]:
    """Outcomes, and mediators: the other `~` whose values are data that vary by row."""
    own = {name for name in outcomes(program) if not _is_passed_in(program, name)}
    found = classes.conditioned & (own | program.from_table)
    lengths = {program.values[name].values.shape[:1] for name in found & program.values.keys()}
    candidates = [n for n in classes.conditioned - found if _may_be_data(program, n, lengths)]
    if not candidates:
        return found
    from slicpy.passes.mediators import with_rows  # It resolves, which needs a classification.

    return found | with_rows(program, replace(classes, observed=found), candidates)


def _is_passed_in(program: Program, name: str) -> bool:
    """Whether a submodel's keyword may have pinned it, as in `~effects(scale=m.known)`."""
    statement = program[name]
    return bool(statement.within) and statement.value is not None and _has_dependants(program)[name]


def _may_be_data(program: Program, name: str, lengths: set[tuple[int, ...]]) -> bool:
    """Not if it is one number, or if its keyword came beside a table or meets a size of its own."""
    statement = program[name]
    if name not in program.values:
        sources = [program.values.get(source) for source in statement.value_reads]
        return any(column is None or column.values.ndim for column in sources)
    rows = program.values[name].values.shape[:1]
    if name in (program.columns or ()) or has_gaps(program, name):
        return bool(rows)
    is_sized = "n" in statement.modifiers
    return program.columns is None and not is_sized and rows in lengths - {()}
