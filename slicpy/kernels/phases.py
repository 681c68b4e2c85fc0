"""Splits the body of a vector loop into phases, each of which runs over a whole strip.

A processor overlaps only the hundred or so instructions that it can see. Around an `exp`, those
mostly wait for each other, and three short loops are nearly twice as fast as one long one.
Sums beyond what the registers hold get further phases.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from slicpy.kernels.costs import HEAVY
from slicpy.kernels.schedule import Nest
from slicpy.kernels.terms import KNOWN, LOAD, Term, Write, ordered

MOST_HEAVY_PHASES = 3
FEWEST_TERMS = 3  # Fewer light terms than this join the next phase.


@dataclass
class Phase:
    """Makes `writes`, and saves terms for later phases. It is keyed if it reads a stretch's key."""

    writes: Sequence[Write]
    saved: list[Term] = field(default_factory=list)
    is_keyed: bool = False


def split(nest: Nest, terms: list[Term], keys: list[Term], most_sums: int) -> list[Phase]:
    by_row = _by_row(nest, terms, keys)
    # Loops over parameters alone are short, and not worth the time to compile more code.
    has_data = any(term.op is KNOWN and nest.inner in term.dims for term in terms)
    if not has_data:
        return [Phase(nest.writes)]
    phases: list[Phase] = []
    homes: dict[Term, Phase] = {}

    def needed(roots: Sequence[Term]) -> list[Term]:
        return ordered(nest.varying(roots), lambda t: () if t in homes else nest.varying(t.args))

    def is_new(term: Term) -> bool:
        return term in by_row and bool(term.args) and term not in homes

    def add(phase: Phase, roots: Sequence[Term]) -> None:
        phases.append(phase)
        for term in needed(roots):
            phase.is_keyed |= term in keys
            if is_new(term):
                homes[term] = phase
            elif term in homes and term not in homes[term].saved:
                homes[term].saved.append(term)

    for heavy in _heavy_by_depth(nest, terms, by_row)[:MOST_HEAVY_PHASES]:
        arguments = [arg for term in heavy for arg in term.args]
        if sum(map(is_new, needed(arguments))) >= FEWEST_TERMS:
            add(Phase([]), arguments)
        add(Phase([]), heavy)
    for writes in _batches(nest.writes, most_sums):
        add(Phase(writes), [need for write in writes for need in write.needs])
    return phases


def _by_row(nest: Nest, terms: list[Term], keys: list[Term]) -> set[Term]:
    """The terms that change from one vector to the next."""
    found: set[Term] = set()
    for term in terms:
        is_data = term.op is KNOWN and nest.inner in term.dims and term not in keys
        is_strided = term.op is LOAD and nest.inner in dict(term.source.strides)
        if is_data or is_strided or any(arg in found for arg in nest.varying(term.args)):
            found.add(term)
    return found


def _heavy_by_depth(nest: Nest, terms: list[Term], by_row: set[Term]) -> list[list[Term]]:
    depths: dict[Term, int] = {}
    heavy = defaultdict(list)
    for term in terms:
        depths[term] = max((depths[arg] for arg in nest.varying(term.args)), default=0)
        if term in by_row and term.own_cost >= HEAVY:
            heavy[depths[term]].append(term)
            depths[term] += 1
    return [heavy[depth] for depth in sorted(heavy)]


def _batches(writes: list[Write], most_sums: int) -> list[list[Write]]:
    sums = [write for write in writes if write.fold]
    if len(sums) <= most_sums:
        return [writes]
    count = -(-len(sums) // most_sums)
    batches = [sums[k * len(sums) // count : (k + 1) * len(sums) // count] for k in range(count)]
    batches[0] += [write for write in writes if not write.fold]
    return batches
