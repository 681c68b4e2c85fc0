"""Tells a `~` that has a value a row from one that only has as many elements as there are rows."""

from __future__ import annotations

from collections.abc import Collection

from slicpy.arrays import Array
from slicpy.arrays.axes import Axis, Shape, tag_of
from slicpy.model.program import Program
from slicpy.passes.activity import Classification, outcomes
from slicpy.passes.labels import Coded
from slicpy.passes.resolve import Resolver, leaf

MARK = object()


class _Follower(Resolver):
    """Marks the first axis of some bound values, to find the `~` that it reaches."""

    def __init__(self, program: Program, classes: Classification, marked: Collection[str]) -> None:
        super().__init__(program, classes)
        self.marked = marked
        self.run()

    def given(self, name: str, shape: Shape = ()) -> Array | Coded:
        value = super().given(name, shape)
        if name not in self.marked or not value.shape or tag_of(value.shape[0]):
            return value
        marked = (Axis(value.shape[0], MARK), *value.shape[1:])
        return leaf(self.program.values[name], name, marked)

    def reaches(self, name: str) -> bool:
        term = self.result.sites.get(name, self.result.factors.get(name))
        return term is not None and bool(term.shape) and tag_of(term.shape[0]) is MARK


def with_rows(program: Program, classes: Classification, candidates: Collection[str]) -> set[str]:
    """Those whose elements are paired with the rows of an input or of an observation."""
    follower = _Follower(program, classes, program.values.keys() - candidates)
    sites = follower.result.sites
    lengths = {sites[name].shape[:1] for name in classes.observed & sites.keys()}
    lengths |= {program.values[name].values.shape[:1] for name in program.from_table}
    by_row = {*outcomes(program), *classes.observed}
    by_row |= set(filter(follower.reaches, follower.result.factors))
    found = set(candidates) - sites.keys()  # What lacks an input is judged once it has it.
    for name in sites.keys() & candidates:
        site = sites[name]
        if not site.shape or site.shape[:1] not in lengths:
            continue
        # A keyword pins a variable whose arguments give it a shape of its own.
        is_pin = site.law.batch_shape and name not in (program.columns or ()) and site.gaps is None
        if follower.reaches(name):
            found.add(name)
        elif not is_pin:
            own = _Follower(program, classes, [name])
            if any(other in own.result.waiting or own.reaches(other) for other in by_row - {name}):
                found.add(name)
    return found
