"""One forward pass, which puts each statement into the blocks that its activity calls for."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from slicpy.arrays import Array
from slicpy.arrays.array import is_literal
from slicpy.distributions.supports import Circle
from slicpy.errors import blame
from slicpy.model.expr import LAW_METHODS, Expr
from slicpy.model.program import Program, Statement
from slicpy.passes.activity import Activity
from slicpy.passes.labels import Coded
from slicpy.passes.sites import Site
from slicpy.passes.traversal import forward
from slicpy.stan import generated, masked, parameters, terms
from slicpy.stan.barriers import Barriers
from slicpy.stan.blocks import Blocks
from slicpy.stan.code import LARGEST_INT
from slicpy.stan.inputs import bounds_text
from slicpy.stan.laws import Written, leaves
from slicpy.stan.primitives import beforehand
from slicpy.stan.sizes import Whole
from slicpy.stan.values import Value, as_integer, as_real, from_zero


class Export(Blocks):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._barriers = Barriers(self.resolved)
        self._mentioned = {name for one in program.statements.values() for name in one.mentions}
        for name, statement in self.program.statements.items():
            if statement.needs_data:
                with blame(name, statement.position):
                    self._read_early(name)
        forward(self.program, self._statement)
        for name, sites in self.resolved.observed_by_variable.items():
            with blame(name, sites[0].statement.position):
                generated.replicate(self, name, sites)

    def _read_early(self, name: str) -> None:
        """A name that statements read before its own `~`."""
        site = self.resolved.sites.get(name)
        if site is None or site.missing is None:
            self.named[name] = self._data(name)
        else:
            masked.introduce(self, site, is_early=True)

    def _statement(self, statement: Statement, sources: dict[str, None]) -> None:
        name = statement.name
        with blame(name, statement.position):
            if name in self.resolved.sites:
                self._random(self.resolved.sites[name])
            elif name in self.program.values:
                self.named[name] = self._data(name)
            elif statement.distribution is not None:
                self._factor(name, statement.distribution.inputs[0])
            elif statement.value is not None:
                self.named[name] = self._define(name, statement.value)
            if statement.declared is not None:
                with self.scope():
                    shape, _ = self.t(statement.declared)
                    self.t.node = statement.declared
                    self.t.declare(self.named[name].shape, shape)

    def _data(self, name: str) -> Value:
        typed = self.resolved.named[name]
        array = typed.codes if isinstance(typed, Coded) else typed
        return self.inputs.column(array, name, owner=name, assumed=name in self.unbound)

    def _define(self, name: str, expression: Expr) -> Any:
        activity = self.activity[name]
        with self.scope() as scope:
            value = self.t(expression)
            if activity is Activity.TRANSFORMED_DATA:
                return value if isinstance(value, tuple) else self._transformed_data(name, value)
            is_generated, is_tuple = (
                activity is Activity.GENERATED_QUANTITY,
                isinstance(value, tuple),
            )
            targets, results = [], []
            for part in value if is_tuple else [value]:
                # Transformed parameters cannot be ints, and ints of draws may be too large.
                dtype = int if is_generated and part.dtype is bool else float
                target = self.w.variable(name, part.shape, dtype, None if is_tuple else name)
                self.w.emit(self.w.assignment(target, part))
                stored = target.value(False, name)
                if part.dtype is not float:
                    stored = replace(as_integer(stored), dtype=part.dtype)
                targets.append(target)
                results.append(stored)
        self.report(self.generated if is_generated else self.transformed, targets, scope)
        return tuple(results) if is_tuple else results[0]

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

    def _factor(self, name: str, expression: Expr) -> None:
        if name in self._mentioned:
            self.named[name] = as_real(self._define(name, expression))
        with self.in_model():
            if name in self.named:
                terms.add_sum(self.w, self.named[name])
            elif expression.op is LAW_METHODS["logpdf"]:
                distribution, x = expression.arguments(list(map(self.t, expression.inputs)))[0]
                written = self.t.laws.written(distribution)
                if not terms.add_as_tilde(written, self.t.array(x)):
                    terms.add_sum(self.w, self.t(expression))
            else:
                terms.add_sum(self.w, self.t(expression))

    def _random(self, site: Site) -> None:
        name = site.name
        if site.missing is not None:
            x = masked.scored(self, site)
        elif site.given is not None:
            x = self._observed(site, site.given)
        elif site.is_parameter:
            x = self.named[name] = parameters.declare(self, site)
        else:
            self.named[name] = generated.generate(self, site)
            return
        self.scored[name] = x
        if self.program[name].is_input:  # Its slices have the densities.
            return
        with self.in_model():
            is_drawn = site.missing is not None and not site.is_parameter
            written, gaps = self.written(site), self.gaps[name].events if is_drawn else None
            if not terms.is_tilde(written, gaps):
                written = self.written(site, stores=True)
            written.fit(x)
            self._barriers.add(site, written, x, self.gaps[name].elements if is_drawn else None)
            terms.add_density(written, x, gaps)

    def _observed(self, site: Site, given: Array) -> Value:
        """The value of an observed or pinned `~`, as its distribution counts."""
        name, statement, support = site.name, site.statement, site.law.support
        is_bound = name in self.program.values
        if not is_bound and statement.value is not None:
            with self.scope():
                value = self.t(statement.value)
            is_slice = statement.variable != name
            kept = beforehand(self.w, value) if is_slice else self._transformed_data(name, value)
            self.named[name] = kept
        elif name not in self.named:
            self.named[name] = self._data(name)
        value = self.named[name]
        if site.law.categories is not None and value.known:
            with self.scope():
                count = _categories(self.written(site))
            values, owner = (
                None if name in self.t.assumed else given.value,
                name if is_bound else None,
            )
            return from_zero(self.inputs.index(values, name, value.shape, count, owner=owner))
        if is_bound and value in self.inputs.entry_of and not isinstance(support, Circle):
            bounds = map(_whole_number, (support.lower, support.upper))
            self.inputs.entry_of[value].bounds = bounds_text(*bounds)
        return value


def _categories(written: Written) -> Whole:
    law = next(one for one in leaves(written.law) if one.categories is not None)
    table = next(array for array, rank in law.operands() if rank)
    return written.values.length(table.shape[-1]) + ((law.categories or 0) - table.shape[-1])


def _whole_number(bound: Array | None) -> int | None:
    """A bound that suits a declaration of ints and one of reals alike."""
    if bound is None or not is_literal(bound) or not float(bound.value).is_integer():
        return None
    return int(bound.value) if abs(bound.value) <= LARGEST_INT else None
