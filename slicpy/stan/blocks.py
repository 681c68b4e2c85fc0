"""The blocks of a program in the making. Their lines still have marks for names."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from slicpy.model.program import Program
from slicpy.passes.sites import Site
from slicpy.stan.expressions import Expressions
from slicpy.stan.laws import Written
from slicpy.stan.lines import Scope, braced, fused, pruned
from slicpy.stan.survey import survey
from slicpy.stan.symbols import marks
from slicpy.stan.values import Value, Variable
from slicpy.stan.writer import declared


@dataclass(frozen=True)
class Sampled:
    """The variable that Stan samples for a parameter. If it is `free`, it is unconstrained."""

    mark: str
    is_free: bool


@dataclass(frozen=True)
class Gaps:
    """A masked value: what was given, which elements and which events were not, and the whole."""

    given: Value
    elements: Value
    events: Value
    filled: Variable


class Blocks:
    """The data and the transformed data are kept by `inputs` and by `w`.

    Attributes:
        imputations: The first generated quantities, which others may read before their `~`.
        scored: For each `~` of the model block, the value at which its density is taken.
        transformed_marks: The variables that a parameter's bounds cannot read.
    """

    def __init__(self, program: Program) -> None:
        self.resolved, lowering, self.unbound = survey(program)
        self.program, self.activity = self.resolved.program, self.resolved.classes.activity
        self.t = Expressions(self.resolved, lowering, self.unbound)
        self.w, self.inputs, self.named = self.t.w, self.t.inputs, self.t.named
        self.parameters: list[str] = []
        self.transformed: list[str] = []
        self.model: Scope = []
        self.imputations: list[str] = []
        self.generated: list[str] = []
        self.sampled: dict[str, Sampled] = {}
        self.gaps: dict[str, Gaps] = {}
        self.scored: dict[str, Value] = {}
        self.transformed_marks: set[str] = set()
        self._model_memo = self.t.fresh_memo()

    @contextmanager
    def scope(self) -> Iterator[Scope]:
        with self.w.within([]) as scope, self.t.remembering(self.t.fresh_memo()):
            yield scope

    @contextmanager
    def in_model(self) -> Iterator[None]:
        with self.w.within(self.model), self.t.remembering(self._model_memo):
            yield

    def report(self, block: list[str], variables: Sequence[Variable], scope: Scope) -> None:
        """Add variables that Stan reports. What only helps to compute them goes in braces."""
        lines = fused([self.w.sizes.expanded(line) for line in pruned(scope)])
        declarations = [f"{one.declaration()};" for one in variables]
        read = marks(lines)
        if any(passage.defines & read for passage in scope):
            block += [*declarations, *braced("", lines)]
        else:
            block += declared(variables[0], lines) if len(variables) == 1 else declarations + lines
        if block is self.transformed:
            self.transformed_marks.update(one.name for one in variables)

    def written(self, site: Site, stores: bool = False) -> Written:
        assert site.statement.distribution is not None
        return self.t.laws.written(site.statement.distribution, site.statement.variable, stores)
