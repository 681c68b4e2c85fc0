"""Splits a loop's rows where data choose between formulas, as they do for censored outcomes.

A vector loop computes both sides of a `where` for every row. With a loop for each case, a dear
side is computed only where it is wanted.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from slicpy.arrays import arithmetic as ops
from slicpy.arrays.elementwise import Elementwise
from slicpy.kernels.costs import HEAVY, SCATTER, SIMPLE
from slicpy.kernels.schedule import Nest
from slicpy.kernels.terms import Term, Write

MOST_SPLITS = 2
_CONDITIONS_TRIED = 4
_MOST_TERMS = 200  # Each case is one more copy to compile.
_LEAST_SAVING = 2.0


def split(nest: Nest, depth: int = MOST_SPLITS) -> list[Nest]:
    """Nests that share out the rows, and that together make the same writes."""
    terms = nest.terms()
    if not depth or len(terms) > _MOST_TERMS or all(term.own_cost < HEAVY for term in terms):
        return [nest]
    conditions = [t.args[0] for t in terms if t.op is ops.where and nest.is_column(t.args[0])]
    strided = sum(nest.inner in dict(access.strides) for access in nest.accesses(terms))
    best, least = [nest], _cost(nest) - _LEAST_SAVING - SCATTER * strided * (nest.rows is None)
    rows = np.arange(nest.inner.length) if nest.rows is None else nest.rows
    for condition in list(dict.fromkeys(conditions))[:_CONDITIONS_TRIED]:
        holds = condition.source[rows]
        cases = [_case(nest, terms, part) for part in (rows[holds], rows[~holds]) if len(part)]
        cost = sum(map(_cost, cases)) / len(cases) + SIMPLE * len(cases)
        if cost < least:
            best, least = cases, cost
    return best if best[0] is nest else [one for case in best for one in split(case, depth - 1)]


def _cost(nest: Nest) -> float:
    return sum(term.own_cost for term in nest.terms())


def _case(nest: Nest, terms: list[Term], rows: np.ndarray) -> Nest:
    """The nest for some rows, without what their data rule out."""
    new: dict[Term, Term] = {}

    def renewed(term: Term) -> Term:
        term = nest.reloaded.get(term, term)
        return new.get(term, term)

    for term in terms:
        if isinstance(term.op, Elementwise):
            args = list(map(renewed, term.args))
            if term.op in (ops.where, ops.masked_multiply) and nest.is_column(args[0]):
                values = args[0].source[rows]
                if not values.any() or (term.op is ops.where and values.all()):
                    args[0] = term.program.constant(values[0].item())
            new[term] = _simplified(term, args)

    writes: list[Write] = []
    for write in nest.writes:
        term = renewed(write.term)
        writes.append(replace(write, term=term, needs=[term, *write.needs[1:]]))
    case = replace(nest, writes=writes, rows=rows if len(rows) < nest.inner.length else None)
    case.inner = nest.inner
    return case


def _simplified(term: Term, args: list[Term]) -> Term:
    assert isinstance(term.op, Elementwise)
    if term.op is ops.where and (args[0].equals(True) or args[0].equals(False)):
        return args[1] if args[0].equals(True) else args[2]
    if term.op in (ops.masked_multiply, ops.negative) and args[0].equals(0):
        return term.program.constant(term.dtype(0))
    return term.program.apply(term.op, *args)
