"""Puts each statement of a model into the blocks that its activity calls for."""

from __future__ import annotations

import functools
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from slicpy.arrays import Array, data, substitute
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.array import is_literal
from slicpy.distributions import Requirement, Support
from slicpy.distributions.proofs import is_true
from slicpy.distributions.supports import Circle
from slicpy.errors import ModelError, blame
from slicpy.model.program import Program, Statement
from slicpy.passes.activity import LIKELIHOOD, PREDICTION, Activity
from slicpy.passes.density import as_written
from slicpy.passes.labels import Coded
from slicpy.passes.sites import Site
from slicpy.passes.traversal import forward
from slicpy.stan import draws, movement, parameters, terms
from slicpy.stan.code import number
from slicpy.stan.elementwise import elementwise
from slicpy.stan.expressions import Expressions
from slicpy.stan.inputs import bounds_text
from slicpy.stan.laws import Written, density_of, leaves
from slicpy.stan.primitives import beforehand
from slicpy.stan.sizes import Shape, Whole, product
from slicpy.stan.survey import survey
from slicpy.stan.symbols import comment, identifier, marks
from slicpy.stan.values import Value, Variable, as_integer, as_real, from_zero, literal, shifted
from slicpy.stan.writer import Scope, braced, declared, pruned

MOST_INLINED = 20  # names that a bound may be followed through


@dataclass(frozen=True)
class Sampled:
    """The variable that Stan samples for a parameter. If it is `free`, it is unconstrained."""

    mark: str
    is_free: bool


@dataclass(frozen=True)
class Gaps:
    """A masked value: what was given, and which elements, and so which events, were not."""

    given: Value
    elements: Value
    events: Value
    filled: Variable


class Export:
    """One forward pass. Blocks are lists of lines, whose names are still marks."""

    def __init__(self, program: Program) -> None:
        self.resolved, lowering, self.unbound = survey(program)
        self.program, self.classes = self.resolved.program, self.resolved.classes
        self.t = Expressions(self.resolved, lowering, self.unbound)
        self.w, self.inputs, self.named = self.t.w, self.t.inputs, self.t.named
        self.parameters: list[str] = []
        self.transformed: list[str] = []
        self.model: Scope = []
        self.imputations: list[str] = []
        self.generated: list[str] = []
        self.sampled: dict[str, Sampled] = {}
        self._model_memo = self.t.fresh_memo()
        self._transformed_marks: set[str] = set()
        self._gaps: dict[str, Gaps] = {}
        self._scored: dict[str, Value] = {}
        self._mentioned = {name for one in program.statements.values() for name in one.mentions}

    def run(self) -> Export:
        for name, statement in self.program.statements.items():
            if statement.needs_data:
                with blame(name, statement.position):
                    self._read_early(name)
        forward(self.program, self._statement)
        by_variable: dict[str, list[Site]] = {}
        for site in self.resolved.observed:
            by_variable.setdefault(site.statement.variable, []).append(site)
        for name, sites in by_variable.items():
            with blame(name, sites[0].statement.position):
                self._replicate(name, sites)
        return self

    def _statement(self, statement: Statement, sources: dict[str, None]) -> None:
        name = statement.name
        with blame(name, statement.position):
            if name in self.resolved.sites:
                self._random(self.resolved.sites[name])
            elif name in self.program.values:
                self.named[name] = self._data(name, self.resolved.named[name])
            elif statement.is_factor:
                self._factor(statement)
            else:
                self._define(name, lambda: self.t(statement.value))  # type: ignore[arg-type]
            if statement.declared is not None:
                with self._scope():
                    shape, _ = self.t(statement.declared)
                    self.t.node = statement.declared
                    self.t.declare(self.named[name].shape, shape)

    @contextmanager
    def _scope(self) -> Iterator[Scope]:
        with self.w.within([]) as scope, self.t.remembering(self.t.fresh_memo()):
            yield scope

    @contextmanager
    def _in_model(self) -> Iterator[None]:
        with self.w.within(self.model), self.t.remembering(self._model_memo):
            yield

    def _outputs(self, block: list[str], variables: Sequence[Variable], scope: Scope) -> None:
        """Variables that Stan reports. What only helps to compute them goes in braces."""
        lines, declarations = pruned(scope), [f"{one.declaration()};" for one in variables]
        if any(passage.defines & marks(lines) for passage in scope):
            block += [*declarations, *braced("", lines)]
        else:
            block += declared(variables[0], lines) if len(variables) == 1 else declarations + lines
        if block is self.transformed:
            self._transformed_marks.update(one.name for one in variables)

    def _data(self, name: str, typed: Array | Coded, owner: bool = True) -> Value:
        array = typed.codes if isinstance(typed, Coded) else typed
        is_assumed = name in self.unbound
        return self.inputs.column(array, name, owner=name if owner else None, assumed=is_assumed)

    def _define(self, name: str, compute: Callable[[], Any]) -> None:
        """A named value."""
        activity, w = self.classes.activity[name], self.w
        with self._scope() as scope:
            value = compute()
            if isinstance(value, tuple):
                value = tuple(self._part(name, item, place) for place, item in enumerate(value))
                self.named[name] = value
                return
            if activity is Activity.TRANSFORMED_DATA:
                self.named[name] = self._transformed_data(name, value)
                return
            is_generated = activity is Activity.GENERATED_QUANTITY
            # Transformed parameters cannot be ints, and ints of draws may be too large.
            is_int = is_generated and value.dtype is bool
            target = w.variable(name, value.shape, int if is_int else float, name)
            w.emit(w.assignment(target, value))
        self._outputs(self.generated if is_generated else self.transformed, [target], scope)
        stored = target.value(False, name)
        is_real = value.dtype is float
        self.named[name] = stored if is_real else replace(as_integer(stored), dtype=value.dtype)

    def _part(self, name: str, value: Value, place: int) -> Value:
        if not value.known:
            raise ModelError(f"Stan gets one array for a name. Name the parts: {name}[{place}].")
        return value

    def _transformed_data(self, name: str, value: Value) -> Value:
        owners = self.w.symbols.owners
        if value.variable is not None and value.variable.name in owners:
            return value  # another name for a column
        stored = self.w.store(value, name)
        for view in (stored.integers, stored, stored.reals):
            if view is not None and view.variable is not None:
                owners.setdefault(view.variable.name, name)
        if stored.dtype is float and stored.variable is not None:
            self.w.kept.add(stored.variable.name)
        return replace(stored, size=value.size)

    def _factor(self, statement: Statement) -> None:
        def compute() -> Value:
            (term,) = statement.distribution.arguments()[0]  # type: ignore[union-attr]
            return as_real(self.t.array(self.t(term)))

        is_read = statement.name in self._mentioned
        if is_read:
            self._define(statement.name, compute)
        with self._in_model():
            terms.add_sum(self.w, self.named[statement.name] if is_read else compute())

    def _written(self, site: Site, stored_as: str | None = None) -> Written:
        assert site.statement.distribution is not None
        return self.t.laws.written(site.statement.distribution, stored_as)

    def _read_early(self, name: str) -> None:
        """A name that statements read before its own `~`."""
        site = self.resolved.sites.get(name)
        if site is None or site.missing is None:
            self.named[name] = self._data(name, self.resolved.named[name])
            return
        self._masked(site)
        if site.is_parameter:
            support = site.law.support
            if not _has_plain_bounds(support):
                raise ModelError(
                    "it has masked elements and is read before its ~, so Stan needs its bounds to "
                    "be numbers. Fill the elements, or write the bounds as numbers."
                )
            self._missing_parameters(site, support)

    def _masked(self, site: Site) -> None:
        name, inputs = site.name, self.inputs
        assert site.given is not None and site.missing is not None
        note = f"{name}, with anything valid where it is missing"
        given = inputs.column(site.given, f"{name}_observed", note=note)
        elements = inputs.column(data(site.missing), f"{name}_is_missing", given.shape)
        events = elements
        if site.law.event_shape:
            whole = data(site.missing.reshape(*site.batch_shape, -1).all(axis=-1))
            events = inputs.column(whole, f"{name}_is_all_missing", given.shape[: whole.ndim])
        dtype = float if site.is_parameter else draws.stored_dtype(site.law)
        target = self.w.variable(name, given.shape, dtype, name)
        self._gaps[name] = Gaps(given, elements, events, target)
        self.named[name] = self._drawn(site, target)

    def _drawn(self, site: Site, variable: Variable) -> Value:
        """A variable as the numbers that it stands for."""
        value = variable.value(False, site.name)
        value = as_integer(value) if site.law.dtype is int else value
        return value if site.law.categories is None else from_zero(value)

    def _random(self, site: Site) -> None:
        name = site.name
        if site.missing is not None:
            x = self._with_gaps(site)
        elif site.given is not None:
            x = self._observed(site)
        elif site.is_parameter:
            x = self.named[name] = self._parameter(site)
        else:
            self._generate(site)
            return
        self._scored[name] = x
        if self.program[name].is_input:  # Its slices have the densities.
            return
        with self._in_model():
            written = self._written(site)
            _fit(written, x)
            is_drawn = site.missing is not None and not site.is_parameter
            terms.add_barriers(written, self._conditions(site, written, x))
            terms.add_density(written, x, self._gaps[name].events if is_drawn else None)

    def _conditions(self, site: Site, written: Written, x: Value) -> list[Requirement]:
        """What must hold of the arguments and of a given value, but for what always does."""
        law, values = written.law, written.values
        if density_of(law):
            return []
        found, real = law.requirements(), site.law.requirements()
        if site.given is not None:
            own = law.support.requirements(values.leaf(x))
            if site.missing is not None and not site.is_parameter and not law.event_shape:
                gaps = values.leaf(self._gaps[site.name].elements)
                own = [one._replace(holds=one.holds | gaps) for one in own]
            found, real = found + own, real + site.value_requirements()
        real = [one for one in real if not one.holds.known]
        proved = substitute([one.holds for one in real], self._constrained if real else {})
        open_subjects = {one.subject for one, holds in zip(real, proved) if not is_true(holds)}
        return [one for one in found if one.subject in open_subjects]

    @functools.cached_property
    def _constrained(self) -> dict[Array, Array]:
        return as_written(self.resolved).values

    def _observed(self, site: Site) -> Value:
        """The value of an observed or pinned `~`, as its distribution counts."""
        name, statement, law = site.name, site.statement, site.law
        typed = self.resolved.named[name]
        assert site.given is not None
        if name not in self.program.values:
            self._define_observed(statement)
        elif name not in self.named:
            self.named[name] = self._data(name, typed)
        value = self.named[name]
        if law.categories is not None:
            with self._scope():
                count = self._categories(self._written(site))
            values = None if name in self.t.assumed else site.given.value
            owner = name if name in self.program.values else None
            return from_zero(self.inputs.index(values, name, value.shape, count, owner=owner))
        support, entry = law.support, self.inputs.entry_of.get(value)
        if entry and name in self.program.values and not isinstance(support, Circle):
            entry.bounds = bounds_text(*map(_whole_number, (support.lower, support.upper)))
        return value

    def _categories(self, written: Written) -> Any:
        law = next(one for one in leaves(written.law) if one.categories is not None)
        table = next(array for array, rank in law.operands() if rank)
        return written.values.length(table.shape[-1]) + (law.categories - table.shape[-1])

    def _define_observed(self, statement: Statement) -> None:
        with self._scope():
            value = self.t(statement.value)  # type: ignore[arg-type]
        is_slice = statement.variable != statement.name
        stored = (
            beforehand(self.w, value) if is_slice else self._transformed_data(statement.name, value)
        )
        self.named[statement.name] = stored

    def _with_gaps(self, site: Site) -> Value:
        name, w = site.name, self.w
        if name not in self._gaps:
            self._masked(site)
            if site.is_parameter:
                self._missing_parameters(site, site.law.support)
        gaps, target = self._gaps[name], self._gaps[name].filled
        if site.is_parameter:
            return self.named[name]
        with self._scope() as scope:
            written = self._written(site, name)
            _fit(written, gaps.given)
            given = (
                gaps.given if site.law.categories is None else shifted(as_integer(gaps.given), 1)
            )
            w.emit(w.assignment(target, given))
            law = written.law.for_outcome(written.values.leaf(gaps.given))
            draws.draw(replace(written, law=law), target, identifier(name), site.law, gaps.events)
        self._outputs(self.imputations, [target], scope)
        return gaps.given

    def _missing_parameters(self, site: Site, support: Support) -> None:
        """One vector holds the masked elements, in the order of NumPy's `ravel`."""
        name, w, missing = site.name, self.w, site.missing
        assert missing is not None
        gaps, target = self._gaps[name], self._gaps[name].filled
        count = w.sizes.new(int(missing.sum()), f"N_{name}_missing")
        free = w.variable(f"{name}_missing", (count,), float)
        is_plain = _has_plain_bounds(support)
        limits = (
            [None if b is None else number(float(b.value)) for b in (support.lower, support.upper)]
            if is_plain
            else [None, None]
        )
        self.parameters.append(f"{free.declaration(bounds_text(*limits))};")
        self.sampled[name] = Sampled(free.name, not is_plain)
        ranks = np.maximum(missing.cumsum() - 1, 0).reshape(missing.shape)
        note = f"for each missing element, its place in {name}_missing"
        places = self.inputs.index(ranks, f"{name}_missing", target.shape, count, note=note)
        spread = movement.gather(w, free.value(False, name), 0, [places])
        with self._scope() as scope:
            value = spread if is_plain else self._constrain(site, spread, target.shape)[0]
            w.emit(
                w.assignment(target, elementwise(w, ops.where, gaps.elements, value, gaps.given))
            )
        self._outputs(self.transformed, [target], scope)
        if not is_plain:
            with self._in_model():
                volume = self._constrain(site, spread, target.shape)[1]
                terms.add_sum(w, elementwise(w, ops.where, gaps.elements, volume, literal(0.0)))

    def _constrain(self, site: Site, free: Value, shape: Shape) -> list[Value]:
        """The value by slicpy's own transform, and the terms of its log Jacobian."""
        written = self._written(site)
        values = written.values
        parts = written.law.support.constrain(values.leaf(free), tuple(map(values.axis, shape)))
        return [values(part) for part in parts]

    def _parameter(self, site: Site) -> Value:
        name, w, support = site.name, self.w, site.law.support
        with self._scope():
            shape = self._written(site).shape()
        variable = w.variable(name, shape, float, name, rows=support.rank == 1)
        if line := self._declaration(site, variable):
            self.parameters.append(f"{line};")
            self.sampled[name] = Sampled(variable.name, False)
            return variable.value(False, name)

        lengths = support.free_shape(site.shape)
        free_shape = shape if lengths == site.shape else tuple(map(Whole.of, lengths))
        free = w.variable(f"{name}_free", free_shape, float)
        note = comment(f"{name} on the unconstrained scale")
        self.parameters.append(f"{free.declaration()};  {note}")
        self.sampled[name] = Sampled(free.name, True)
        with self._scope() as scope:
            value = self._constrain(site, free.value(False, name), shape)[0]
            w.emit(w.assignment(variable, movement.broadcast(w, value, shape)))
        self._outputs(self.transformed, [variable], scope)
        with self._in_model():
            terms.add_sum(w, self._constrain(site, free.value(False, name), shape)[1])
        return variable.value(False, name)

    def _declaration(self, site: Site, variable: Variable) -> str | None:
        """A bound cannot read a transformed parameter, so there such names are written out."""
        for inlines in (False, True):
            with self._scope() as scope, self._inlined(site.statement if inlines else None):
                written = self._written(site)
                line = parameters.declaration(variable, written.law.support, written.values)
            if line is None:
                return None
            read = marks([line])
            if not (read & self._transformed_marks or pruned(scope, read)):
                return line
        return None

    @contextmanager
    def _inlined(self, statement: Statement | None) -> Iterator[None]:
        names = list(statement.reads) if statement else []
        computed = []
        for name in names:
            source = self.program[name]
            is_transformed = self.classes.activity[name] is Activity.TRANSFORMED_PARAMETER
            if is_transformed and source.value is not None and len(computed) < MOST_INLINED:
                computed.append(name)
                names += [other for other in source.reads if other not in names]
        self.t.named = ChainMap({}, self.named)  # type: ignore[assignment]
        for name in (
            [name for name in self.program.statements if name in computed] if computed else ()
        ):
            self.t.named[name] = self.t(self.program[name].value)  # type: ignore[arg-type]
        yield
        self.t.named = self.named

    def _generate(self, site: Site) -> None:
        with self._scope() as scope:
            written = self._written(site)
            dtype = draws.stored_dtype(site.law)
            target = self.w.variable(site.name, written.shape(), dtype, site.name)
            draws.draw(written, target, identifier(site.name), site.law)
        self._outputs(self.generated, [target], scope)
        self.named[site.name] = self._drawn(site, target)

    def _replicate(self, name: str, sites: list[Site]) -> None:
        """The pointwise likelihood and the prediction. Those of several slices are joined."""
        w, likelihoods, predictions, variables = self.w, [], [], []
        with self._scope() as scope:
            for site in sites:
                written, x = self._written(site, name), self._scored[site.name]
                gaps = self._gaps.get(site.name)
                likelihoods.append(terms.pointwise(written, x, gaps and gaps.events))
                predictions.append((site, written, x))
            variables.append(self._joined(name + LIKELIHOOD, likelihoods))
            try:
                with w.within([]) as body:
                    variables.append(self._predict(name, predictions))
                scope += body
            except draws.Undrawable:
                note = comment(f"{name}{PREDICTION} is left out: Stan cannot draw it.")
                self.generated.append(note)
        self._outputs(self.generated, variables, scope)

    def _predict(self, name: str, parts: list[tuple[Site, Written, Value]]) -> Variable:
        w, label, targets = self.w, name + PREDICTION, []
        for site, written, x in parts:
            dtype = draws.stored_dtype(site.law)
            target = w.variable(label, x.shape, dtype, label if len(parts) == 1 else None)
            if len(parts) > 1:
                w.emit([f"{target.declaration()};"], [target.name])
            law = written.law.for_outcome(written.values.leaf(x))
            draws.draw(replace(written, law=law), target, identifier(label), site.law)
            targets.append(target)
        if len(targets) == 1:
            return targets[0]
        return self._joined(label, [target.value(False, label) for target in targets])

    def _joined(self, name: str, parts: list[Value]) -> Variable:
        w = self.w
        flat = [movement.reshape(w, part, (product(part.shape),)) for part in parts]
        value = parts[0] if len(parts) == 1 else movement.concatenate(w, flat, 0)
        target = w.variable(name, value.shape, value.dtype, name)
        w.emit(w.assignment(target, value))
        return target


def _fit(written: Written, x: Value) -> None:
    """Tie the lengths of a value to those of its distribution."""
    shape = written.shape(x.shape[: x.ndim - len(written.law.event_shape)])
    for own, wanted in zip(x.shape, shape):
        written.values.w.sizes.unify(own, wanted)


def _has_plain_bounds(support: Support) -> bool:
    return all(bound is None or is_literal(bound) for bound in (support.lower, support.upper))


def _whole_number(bound: Array | None) -> int | None:
    is_whole = bound is not None and is_literal(bound) and float(bound.value).is_integer()
    return int(bound.value) if is_whole and abs(bound.value) < 2**31 else None  # type: ignore[union-attr]
