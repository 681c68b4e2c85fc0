"""The two traversals of a model's statements that every analysis is written on."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from slicpy.model.program import Program, Statement

T = TypeVar("T")


def forward(program: Program, rule: Callable[[Statement, dict[str, T]], T]) -> dict[str, T]:
    """Apply `rule(statement, results)` in order; `results` are those of the names that it reads.

    A name that is read before its `~` is data, and has no result yet.
    """
    results: dict[str, T] = {}
    for name, statement in program.statements.items():
        results[name] = rule(statement, {n: results[n] for n in statement.reads if n in results})
    return results


def reverse(program: Program, rule: Callable[[Statement, dict[str, T]], T]) -> dict[str, T]:
    """Apply `rule(statement, results)` from the end; `results` are those of its later readers."""
    of_readers: dict[str, dict[str, T]] = {name: {} for name in program.statements}
    results: dict[str, T] = {}
    for name, statement in reversed(list(program.statements.items())):
        results[name] = rule(statement, of_readers[name])
        for source in statement.reads:
            of_readers[source][name] = results[name]
    return {name: results[name] for name in program.statements}
