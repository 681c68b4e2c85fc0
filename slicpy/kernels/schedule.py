"""Puts statements in order, and groups those over the same axes into loops."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from slicpy.kernels.costs import CHEAP
from slicpy.kernels.terms import (
    KNOWN,
    LOAD,
    Access,
    Block,
    Dim,
    Domain,
    Program,
    Statement,
    Term,
    Write,
    is_foreign,
    ordered,
    within,
)
from slicpy.native.builder import LANES

MOST_UNRELATED_TERMS = 150  # Unrelated statements share a loop only while it stays this small.


@dataclass(eq=False)
class Nest:
    """Loops over `outer`, around a vector loop over `inner`.

    `reloaded` maps terms that an earlier nest computed to loads of what it stored. If `rows`
    is given, the inner loop runs over those alone.
    """

    writes: list[Write]
    domain: Domain
    outer: list[Dim] = field(default_factory=list)
    inner: Dim = field(init=False)
    reloaded: dict[Term, Term] = field(default_factory=dict)
    rows: np.ndarray | None = None

    def is_column(self, term: Term) -> bool:
        return term.op is KNOWN and term.dims == {self.inner}

    def varying(self, items: Sequence[Any]) -> list[Term]:
        """Those that are terms and vary within the loops, as the loops read them."""
        found = [term for term in items if isinstance(term, Term) and term.dims & self.domain]
        return [self.reloaded.get(term, term) for term in found]

    def terms(self) -> list[Term]:
        """All terms that vary within the loops, arguments first."""
        roots = self.varying([need for write in self.writes for need in write.needs])
        return ordered(roots, lambda term: self.varying(term.args))

    def accesses(self, terms: list[Term]) -> list[Access]:
        targets = [write.target for write in self.writes if isinstance(write.target, Access)]
        return [term.source for term in terms if term.op is LOAD] + targets


def schedule(program: Program, block: Block, roots: Sequence[Any]) -> list[Statement | Nest]:
    """The steps that the roots need. A dear term that two nests use is stored by the first."""
    program.block = block
    steps: list[Statement | Nest] = []
    computed: dict[Term, Nest] = {}
    kept: dict[Term, Term] = {}
    for group in _groups(block, roots):
        if isinstance(group, Statement):
            steps.append(group)
            continue
        for writes in _related(group, computed):
            nest = Nest(writes, writes[0].domain)
            _reuse(program, nest, computed, kept)
            _choose_inner(nest)
            steps.append(nest)
    return steps


def _groups(block: Block, roots: Sequence[Any]) -> Iterator[Statement | list[Write]]:
    """Single statements as soon as they can run, and loops as late as they can."""
    items = within(block, roots)
    place = {item: number for number, item in enumerate(items)}
    waiting, readers = {}, defaultdict(list)
    for item in items:
        needs = () if is_foreign(item, block) else item.needs
        waiting[item] = len(needs)
        for need in needs:
            readers[need].append(item)
    looped = {
        item for item in items if isinstance(item, Write) and item.block is block and item.domain
    }
    left = Counter(write.domain for write in looped)
    ready: dict[Domain, list[Write]] = defaultdict(list)
    free = [item for item in reversed(items) if not waiting[item]]

    def release(item: Any) -> None:
        for reader in reversed(readers[item]):
            waiting[reader] -= 1
            if not waiting[reader]:
                free.append(reader)

    def urgency(domain: Domain) -> tuple[bool, int, int]:
        # A loop that nothing could still join loses nothing by going first.
        is_complete = len(ready[domain]) == left[domain]
        return not is_complete, 0 if is_complete else size_of(domain), place[ready[domain][0]]

    while free or ready:
        if not free:
            domain = min(ready, key=urgency)
            writes = sorted(ready.pop(domain), key=place.__getitem__)
            left[domain] -= len(writes)
            yield writes
            for write in writes:
                release(write)
        elif (item := free.pop()) in looped:
            ready[item.domain].append(item)
        else:
            if isinstance(item, Statement) and item.block is block:
                yield item
            release(item)


def size_of(domain: Domain) -> int:
    return math.prod(dim.length for dim in domain)


def _related(writes: list[Write], computed: dict[Term, Nest]) -> list[list[Write]]:
    """Split into loops of modest size, never between statements that share work."""
    domain = writes[0].domain
    owner: dict[Term, int] = {}
    leader, sizes = list(range(len(writes))), [1] * len(writes)

    def find(number: int) -> int:
        while leader[number] != number:
            leader[number] = leader[leader[number]]
            number = leader[number]
        return number

    for number, write in enumerate(writes):
        stack = [write.term]
        while stack:
            term = stack.pop()
            if not term.args or not term.dims & domain or term in computed:
                continue
            if term not in owner:
                owner[term] = number
                sizes[number] += 1
                stack += term.args
            elif term.cost > CHEAP:
                leader[find(owner[term])] = number

    families = defaultdict(list)
    for number in range(len(writes)):
        families[find(number)].append(number)
    loops: list[list[Write]] = []
    room = 0
    for family in families.values():
        size = sum(sizes[number] for number in family)
        if size > room:
            loops.append([])
            room = MOST_UNRELATED_TERMS
        loops[-1] += [writes[number] for number in family]
        room -= size
    return loops


def _reuse(
    program: Program, nest: Nest, computed: dict[Term, Nest], kept: dict[Term, Term]
) -> None:
    def arguments(term: Term) -> Sequence[Term]:
        if not term.dims & nest.domain or term.cost <= CHEAP:
            return ()
        earlier = computed.get(term)
        if earlier is None or (term.op is LOAD and not term.args[0].args):
            if term.dims >= nest.domain:
                computed[term] = nest
            return term.args
        if term not in kept:
            earlier.writes.append(program.keep(term, [*earlier.outer, earlier.inner]))
            kept[term] = program.load(earlier.writes[-1].target)  # type: ignore[arg-type]
        nest.reloaded[term] = kept[term]
        return ()

    ordered(
        [one for write in nest.writes for one in write.needs if isinstance(one, Term)], arguments
    )


def _choose_inner(nest: Nest) -> None:
    """Vectorise the axis that wastes the fewest lanes and needs the fewest scattered accesses."""
    dims = sorted(nest.domain, key=lambda dim: (dim.length, -dim.number))
    nest.inner = dims[-1]
    if len(dims) > 1:
        terms = nest.terms()
        accesses = nest.accesses(terms)

        def effort(dim: Dim) -> float:
            scattered = sum(
                dict(access.strides).get(dim, 1) != 1 or any(dim in i.dims for i in access.indices)
                for access in accesses
            )
            summed_across = any(dim not in dict(target.strides) for target in nest.accesses([]))
            overhead = LANES * (4 if summed_across else 2) / dim.length
            return (1 + overhead) * (len(terms) + LANES * scattered)

        nest.inner = min(reversed(dims), key=effort)
    nest.outer = [dim for dim in dims if dim != nest.inner]
