"""Which names are data, which are sampled, and which can be drawn afterwards."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from slicpy.errors import ModelError
from slicpy.model.program import Program, Statement, remembered
from slicpy.passes.traversal import forward, reverse

LIKELIHOOD, PREDICTION = "_likelihood", "_prediction"


class Activity(StrEnum):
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
def outcomes(program: Program) -> tuple[str, ...]:
    """The `~` on which no other `~` depends, and those that can only be observed."""

    def reaches_a_term(statement: Statement, readers: dict[str, bool]) -> bool:
        return any(found or program[n].distribution is not None for n, found in readers.items())

    has_dependants = reverse(program, reaches_a_term)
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
    observed = _observed(program, conditioned)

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
    for name in [name for name in program.statements if name in observed]:
        for added in (program[name].variable + LIKELIHOOD, program[name].variable + PREDICTION):
            if added in program.statements:
                message = f"an observed '{name}' adds a quantity of this name. Rename yours."
                raise ModelError(message, added, program[added].position)
            activity[added] = Activity.GENERATED_QUANTITY
    return Classification(activity, *map(frozenset, (varying, conditioned, observed, needed)))


def _observed(program: Program, conditioned: set[str]) -> set[str]:
    """Outcomes, and mediators: those that came from a table, or take their shape from its rows."""
    found = conditioned & {*outcomes(program), *program.from_table}
    lengths = {program.values[name].values.shape[:1] for name in found if name in program.values}
    for name in conditioned - found:
        distribution = program[name].distribution
        assert distribution is not None
        has_rows = program.values[name].values.shape[:1] in lengths - {()}
        if has_rows and "n" not in distribution.arguments()[1]:
            found.add(name)
    return {name for name in found if not (program[name].within and _is_fixed(program[name]))}


def _is_fixed(statement: Statement) -> bool:
    """Whether the block itself pinned it, as in `~effects(scale=1.0)`."""
    return statement.value is not None and not statement.value_reads
