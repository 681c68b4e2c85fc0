"""Finds what each axis of a bound model runs over, and what each step does along it.

Every axis gets a tag where it first appears. Axes that are paired by position run over the same
things, so their tags are joined. The rows are whatever is joined to the outcome's first axis.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from slicpy.arrays import Array, data, substitute, variable, variables_in
from slicpy.arrays.array import DATA, SIZE
from slicpy.arrays.axes import Axis, Levels, Shape, broadcast_shapes, levels_of, tag_of
from slicpy.arrays.indexing import getitem
from slicpy.model.distribution import FACTOR
from slicpy.model.expr import (
    CONSTANT,
    CONTRASTS,
    INTERACTION,
    LABELS,
    LEVELS,
    OPAQUE,
    PER_LEVEL,
    REFERENCE,
    TYPED,
    Expr,
)
from slicpy.model.program import SHAPE_ONLY, Program, Statement, remembered
from slicpy.passes.activity import outcomes
from slicpy.passes.labels import Coded, Contrasts, is_whole, with_baselines
from slicpy.passes.lowering import Lowering, SizedLaw
from slicpy.passes.resolve import Resolver, resolve_bound, with_inputs
from slicpy.passes.sites import Site
from slicpy.prediction import steps
from slicpy.prediction.mixing import Effect, changes_on_a_subset, effect_of
from slicpy.prediction.steps import arrays_in, axes_of, is_size, mapped, operands


class Run:
    """What an axis runs over: rows, groups, predictors. Compare only those that `run` returns."""

    def __init__(self, length: int, levels: Levels | None = None) -> None:
        self.length, self.levels = int(length), levels
        self.joined_to: Run | None = None


@dataclass(eq=False)
class Step:
    """An expression's part in the survey. Its axes are tagged.

    Attributes:
        form: Its value, with variables of the right shapes in place of arrays.
        mixed: The axes along which it reads other elements than its own.
        born: The axes of its result that no operand lends it.
        indexed: The axes in which it looks elements up, each with its index.
        reduces: Whether it sums up, or picks, rather than rearranges.
        echoes: The outcomes that it passes on without summing them up.
    """

    form: Any
    statement: Statement
    mixed: list[int] = field(default_factory=list)
    born: list[int] = field(default_factory=list)
    indexed: list[tuple[int, Array | Coded]] = field(default_factory=list)
    reduces: bool = False
    echoes: frozenset[str] = frozenset()


class Lookup(NamedTuple):
    """An index into a run. Without `positions`, it is random; at -1 it is a baseline."""

    target: Run | None
    axes: list[Run | None]
    positions: np.ndarray | None
    step: Step


class Survey:
    """The survey of one bound model.

    Attributes:
        forms: Each name's form. That of a `~` has the shape of its site.
        tied: For each `~`, the axes along which its elements are not independent.
        outcomes: The `~` that prediction draws afresh.
        rows: The run of the table's rows, if an outcome has any.
        row_runs: It, and the rows of outcomes of other lengths.
        feeding: The expressions on which some `~` depends.
        summaries: The expressions that sum up rows.
    """

    def __init__(self, program: Program) -> None:
        self.program, self.resolved = program, with_inputs(resolve_bound(program))
        self.fitted = Lowering(self.resolved.named.__getitem__, self.example)
        self.fitted.lowered.update(self.resolved.lowered)
        self._originals: dict[Array, Array] = {}
        self._lowering = Lowering(self.resolved.named.__getitem__, self._examples)
        self._level_runs: dict[Levels, Run] = {}
        self.steps: dict[Expr, Step] = {}
        self.forms: dict[str, Any] = {}
        self.tied: dict[str, list[int]] = {}
        self.outcomes = [name for name in outcomes(program) if self._is_outcome(name)]

        for name in program.values:
            self.forms[name] = self._tagged(self.resolved.named[name], first=True)
        for statement in program.statements.values():
            self._statement(statement)
        self.rows, self.row_runs = self._find_rows()
        self.feeding = self.ancestors(s.distribution for s in program.statements.values())
        self.summaries = self._find_summaries()
        self._find_echoes()

    def example(self, arrays: Sequence[Array], more: Sequence[Site] = ()) -> list[np.ndarray]:
        """The arrays at one point inside the support of every variable, and of `more`."""
        resolver = Resolver(self.program)
        resolver.result.sites = self.resolved.sites | {s.value.attrs[0]: s for s in more}
        return resolver.example(arrays)

    def run(self, length: int) -> Run | None:
        tag = tag_of(length)
        if isinstance(tag, Levels):
            tag = self._level_runs.setdefault(tag, Run(length, tag))
        while tag is not None and tag.joined_to is not None:
            tag.joined_to = tag.joined_to.joined_to or tag.joined_to
            tag = tag.joined_to
        return tag

    def runs(self, lengths: Iterable[int]) -> list[Run]:
        return [run for run in map(self.run, lengths) if run is not None]

    def lookup(self, axis: int, form: Shape, positions: Array, step: Step) -> Lookup:
        found = positions.value.astype(int) if positions.known else None
        if found is not None and isinstance(tag_of(axis), Contrasts):
            found = found - 1
        return Lookup(self.run(axis), list(map(self.run, form)), found, step)

    def has_rows(self, form: Any) -> bool:
        return any(run in self.row_runs for run in self.runs(axes_of(form)))

    def ancestors(self, roots: Iterable[Expr | None]) -> set[Expr]:
        """These expressions and all that their values are computed from, up to each `~`."""
        found: set[Expr] = set()
        stack = [root for root in roots if root is not None]
        while stack:
            expr = stack.pop()
            if expr not in found:
                found.add(expr)
                stack += operands(expr)
                if expr.op is REFERENCE and (value := self.definition(expr.attrs[0])) is not None:
                    stack.append(value)
        return found

    def definition(self, name: str) -> Expr | None:
        """The expression that gives a name its value, if it is neither drawn nor bound."""
        statement = self.program[name]
        is_computed = statement.distribution is None and name not in self.program.values
        return statement.value if is_computed else None

    def _is_outcome(self, name: str) -> bool:
        classes = self.resolved.classes
        is_pinned = name in classes.conditioned and name not in classes.observed
        return name in self.resolved.sites and not is_pinned

    def _join(self, pairs: Iterable[tuple[int, int]]) -> None:
        for one, other in pairs:
            a, b = self.run(one), self.run(other)
            if a and b and a is not b:
                a, b = (b, a) if b.levels else (a, b)
                b.joined_to = a

    def _align(self, *shapes: Shape) -> None:
        effect = Effect()
        effect.align(shapes)
        self._join(effect.pairs)

    def _tagged(self, fitted: Any, own: Any = None, first: bool = False, born: Any = None) -> Any:
        """A form for a fitted value, with the tags of `own`, and new tags where that has none."""

        def form(array: Array, tagged: Array) -> Array:
            if not array.shape:
                return tagged if tagged.op is SIZE else array
            shape = []
            for axis, (length, known) in enumerate(zip(array.shape, tagged.shape)):
                if levels_of(length):
                    self._join([(length, known)])
                    known = length
                elif tag_of(known) is None and (length != 1 or (first and axis == 0)):
                    known = Axis(length, Run(length))
                    (born if born is not None else []).append(known)
                shape.append(known)
            return variable("form", tuple(shape), array.dtype)

        return mapped(form, fitted, fitted if own is None else own)

    def _statement(self, statement: Statement) -> None:
        name = statement.name
        roots = [e for e in (statement.value, statement.distribution) if e is not None]
        for expr in steps.pending(roots, self.steps):
            self.steps[expr] = self._step(expr, statement)
        if statement.is_random and (name in self.resolved.sites or name in self.program.values):
            self._random(statement)
        elif statement.is_factor:
            self.forms[name] = self.steps[statement.distribution].form  # type: ignore[index]
        elif statement.value is not None and name in self.program.values:
            self._align(axes_of(self.forms[name]), axes_of(self.steps[statement.value].form))  # type: ignore[arg-type]
        elif statement.value is not None:
            self.forms[name] = self._tagged(
                self.resolved.named[name], self.steps[statement.value].form
            )

    def _random(self, statement: Statement) -> None:
        assert statement.distribution is not None
        name, step = statement.name, self.steps[statement.distribution]
        law, own = step.form.law, self.forms.get(name)
        if own is None and statement.value is not None:
            own = self.steps[statement.value].form
        form = self._tagged(self.resolved.named[name], own, first=name in self.outcomes)
        shape = tuple(axes_of(form))
        batch = shape[: len(shape) - len(law.event_shape)]
        weights = () if step.form.weights is None else step.form.weights.shape
        self._align(batch, law.batch_shape, step.form.n or (), weights)
        self._align(shape[len(batch) :], law.event_shape)
        self.forms[name], self.tied[name] = form, [*shape[len(batch) :], *step.mixed]
        if statement.modifiers.get("ordered"):
            self.tied[name].append(shape[-1])

    def _step(self, expr: Expr, statement: Statement) -> Step:
        fitted = self.fitted(expr)
        if expr.op is REFERENCE:
            return Step(self.forms[expr.attrs[0]], statement)
        if expr.op in (LEVELS, CONTRASTS, LABELS):
            return Step(fitted, statement)
        forms = {child: self.steps[child].form for child in operands(expr)}
        step, effect = Step(None, statement), Effect()
        if expr.op is CONSTANT or (not forms and not isinstance(fitted, SizedLaw)):
            own = fitted
        elif expr.op is TYPED or expr.op is FACTOR:
            own = next(iter(forms.values()))
        elif expr.op is PER_LEVEL:
            own = self._per_level(expr, forms, fitted, effect)
        elif steps.is_lookup(expr, forms) and (found := steps.lookup(expr, self._stand_ins(expr))):
            own = self._lookup(*found, step, effect)
        else:
            own, effect = self._traced(expr, fitted)
        self._join(effect.pairs)
        step.mixed, step.reduces = effect.mixed, effect.reduces
        # An axis that an untagged one is paired with is read by position.
        step.mixed += [
            a for a, b in effect.pairs if tag_of(b) is None and b != 1 and expr.op.name == "scan"
        ]
        step.form = own if isinstance(own, SizedLaw) else self._tagged(fitted, own, born=step.born)
        if not (is_size(own) or isinstance(own, SizedLaw) or expr.op.name in SHAPE_ONLY):
            kept = self.runs([*axes_of(step.form), *(axis for axis, _ in step.indexed)])
            lost = [n for form in forms.values() for n in axes_of(form) if self.run(n) not in kept]
            step.mixed += [] if isinstance(next(iter(forms.values()), None), tuple) else lost
        return step

    def _stand_ins(self, expr: Expr) -> dict[Expr, Any]:
        """For each operand, a leaf that has its tags, and its value if that is known."""

        def leaf(form: Array, fitted: Array) -> Array:
            if form.op is SIZE or (fitted.known and not fitted.shape):
                return form
            if fitted.known:
                return data(fitted.value, fitted.attrs[0] if fitted.op is DATA else "", form.shape)
            made = variable("operand", form.shape, fitted.dtype)
            self._originals[made] = fitted
            return made

        return {c: mapped(leaf, self.steps[c].form, self.fitted(c)) for c in operands(expr)}

    def _examples(self, arrays: Any) -> list[np.ndarray]:
        return self.example(substitute(arrays, self._originals))

    def _per_level(self, expr: Expr, forms: dict[Expr, Any], fitted: Any, effect: Effect) -> Any:
        shapes = [tuple(axes_of(form)) for form in forms.values()]
        effect.align([shape[:1] for shape in shapes])
        effect.reduces = True
        return variable("form", (fitted.shape[0], *shapes[0][1:]))

    def _lookup(self, x: Array | Coded, entries: list[Any], step: Step, effect: Effect) -> Array:
        key, lengths = [], iter(x.shape)
        for entry in entries:
            length = None if entry is None else next(lengths)
            if isinstance(entry, Array | Coded) and entry.shape:
                assert length is not None
                step.indexed.append((length, entry))
                entry = data(np.broadcast_to(0, entry.shape), shape=entry.shape)
            elif length is not None and not (isinstance(entry, slice) and is_whole(entry)):
                effect.mixed.append(length)
                entry = entry if isinstance(entry, slice) else 0
            key.append(entry)
        effect.align([index.shape for _, index in step.indexed])
        padded = with_baselines(variable("form", x.shape), entries)
        result = getitem(variable("form", padded.shape), tuple(key))
        effect.reduces = not result.shape
        return result

    def _traced(self, expr: Expr, fitted: Any) -> tuple[Any, Effect]:
        effect, forms = (
            Effect(),
            [self.steps[child].form for child in expr.inputs if child in self.steps],
        )
        is_elementwise = expr.op.broadcasts or expr.op is INTERACTION
        if is_elementwise and all(isinstance(form, Array | Coded) for form in forms):
            shapes = [form.shape for form in forms]
            effect.align(shapes)
            return variable("form", broadcast_shapes(*shapes, fitted.shape)), effect
        leaves = self._stand_ins(expr)
        if expr.op is OPAQUE:
            own, effect.reduces, effect.calls_python = _like(fitted, leaves), True, True
            effect.align(
                [
                    tuple(axes_of(leaf)[:1])
                    for leaf in leaves.values()
                    if axes_of(leaf)[:1] == list(own.shape[:1])
                ]
            )
            self._join(effect.pairs)
        else:
            own = steps.lowered_on(self._lowering, expr, leaves)
            effect = effect_of(list(arrays_in(own)))
        if isinstance(own, SizedLaw):
            parts = own.law.operands()
            effect.align([own.law.batch_shape, *(part.batch_shape for part in parts)])
            events = [n for array, rank in parts for n in array.shape[array.ndim - rank :]]
            effect.pairs += [(a, b) for a in events for b in events if a == b]
            effect.mixed += events
        elif effect.calls_python:
            effect.mixed += [n for n in axes_of(own) if self._is_mixed(expr, leaves, own, n)]
        return own, effect

    def _is_mixed(self, expr: Expr, leaves: dict[Expr, Any], result: Any, length: int) -> bool:
        run = self.run(length)
        if run is None or length < 2 or run not in self.runs(axes_of(tuple(leaves.values()))):
            return False

        def known(leaf: Array) -> Array:
            return leaf if leaf.known else data(self._examples([leaf])[0], shape=leaf.shape)

        values = {child: mapped(known, leaf) for child, leaf in leaves.items()}
        function = functools.partial(steps.lowered_on, self._lowering, expr)
        return changes_on_a_subset(function, values, result, length, lambda n: self.run(n) is run)

    def _find_rows(self) -> tuple[Run | None, set[Run]]:
        program, classes = self.program, self.resolved.classes
        names = [n for n in program.statements if n in self.outcomes or n in classes.observed]
        names.sort(key=lambda name: name in classes.observed)
        whole = [self.forms[program[name].variable] for name in names]
        firsts = [axes[0] for axes in map(axes_of, whole) if axes and not levels_of(axes[0])]
        columns = program.columns or {}
        framed = [
            n for n in program.from_table if not isinstance(columns.get(n), list | np.ndarray)
        ]
        others = [n for name in sorted(framed) for n in axes_of(self.forms[name])[:1]]
        if not firsts:  # The likelihood may be a factor.
            terms = [self.forms[name] for name in self.resolved.factors]
            others = [n for form in terms for n in axes_of(form)[:1]] + others
        firsts = [n for n in firsts or others if (run := self.run(n)) and not run.levels]
        self._join((a, b) for a in firsts for b in firsts + others if a == b and not levels_of(b))
        runs = self.runs(firsts)
        return max(reversed(runs), key=lambda run: run.length, default=None), set(runs)

    def _find_echoes(self) -> None:
        program, sources = self.program, {}
        for name in self.resolved.classes.observed:
            statement = program[name]
            sources[statement.variable] = statement.variable
            made_of = [n for n in statement.value_reads if self.has_rows(self.forms[n])]
            if len(made_of) == 1 and program[made_of[0]].is_input:
                sources[made_of[0]] = statement.variable
        sliced = {s.variable for s in program.statements.values() if s.variable != s.name}
        for expr, step in self.steps.items():
            if expr.op is REFERENCE:
                name = expr.attrs[0]
                value = self.definition(name)
                inherited = frozenset() if value is None else self.steps[value].echoes
                step.echoes = frozenset([sources[name]]) if name in sources else inherited
            elif not (is_size(step.form) or expr.op.name in SHAPE_ONLY):
                step.echoes = frozenset().union(*(self.steps[c].echoes for c in operands(expr)))
                is_pick = expr.op.name in steps.LOOKUPS and step.echoes & sliced
                if step.reduces and step.mixed and not (is_pick or self.has_rows(step.form)):
                    step.echoes = frozenset() if self.is_data(expr) else step.echoes

    def _find_summaries(self) -> set[Expr]:
        found: set[Expr] = set()
        by_row: set[Expr] = set()  # rows, or what is cut or rearranged from them
        for expr, step in self.steps.items():
            sources = [self.definition(expr.attrs[0])] if expr.op is REFERENCE else operands(expr)
            if self.has_rows(step.form):
                by_row.add(expr)
            elif not (by_row.isdisjoint(sources) or is_size(step.form)):
                (found if step.reduces and step.mixed else by_row).add(expr)
        return found

    def is_data(self, expr: Expr) -> bool:
        """Whether it is computed from data alone, some of which may be masked."""
        leaves = variables_in(list(arrays_in(self.fitted(expr))))
        return all(self.resolved.sites[leaf.attrs[0]].given is not None for leaf in leaves)


def _like(fitted: Array, leaves: dict[Expr, Any]) -> Array:
    """A result that begins with an argument's lengths may run over the same things."""
    shape = list(map(int, fitted.shape))
    for argument in arrays_in(tuple(leaves.values())):
        for axis, (length, theirs) in enumerate(zip(shape, argument.shape)):
            if length != theirs:
                break
            shape[axis] = theirs if tag_of(length) is None else length
    return variable("form", tuple(shape))


survey_of = remembered(Survey)
