"""Gives every name its array and every `~` its law, and checks the bound data against them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from slicpy.arrays import Array, data, evaluate, variable, variables_in
from slicpy.arrays.axes import Shape, broadcast_shapes, levels_of
from slicpy.arrays.movement import broadcast, reshape
from slicpy.distributions.law import Requirement
from slicpy.errors import ModelError, blame, nearest
from slicpy.model.columns import Column
from slicpy.model.expr import Expr
from slicpy.model.program import Program, Statement, remembered
from slicpy.passes.activity import Activity, Classification, classify
from slicpy.passes.labels import Coded, as_column, check_labels
from slicpy.passes.lowering import Lowering, SizedLaw, checked_type, declared_shape, enforce
from slicpy.passes.masked_slices import bounded_by, masked_slice, masked_whole
from slicpy.passes.sites import Site, fitted_to, in_label_order, natural_shape, outcome_codes


@dataclass(eq=False)
class Resolved:
    """A model with concrete shapes. Each unobserved `~` is a variable of the array graph.

    Attributes:
        named: Each name's `Array`, `Coded` labels or tuple of sizes, in order. A factor's name
            has its terms.
        lowered: The same for every expression outside the steps of scans.
        waiting: For each name that could not be resolved, an unbound name that it needs.
        places: For each observed slice, its elements' positions in the flattened whole.
    """

    program: Program
    classes: Classification
    lowered: dict[Expr, Any]
    named: dict[str, Any] = field(default_factory=dict)
    sites: dict[str, Site] = field(default_factory=dict)
    factors: dict[str, Array] = field(default_factory=dict)
    waiting: dict[str, str] = field(default_factory=dict)
    places: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def unbound(self) -> list[str]:
        """The names that need a value before the rest can be resolved."""
        return list(dict.fromkeys(self.waiting.values()))

    @property
    def parameters(self) -> list[Site]:
        return [site for site in self.sites.values() if site.is_parameter]

    @property
    def observed(self) -> list[Site]:
        return [site for site in self.sites.values() if site.name in self.classes.observed]

    @property
    def observed_by_variable(self) -> dict[str, list[Site]]:
        """Each observed name's site, or those of its slices."""
        found: dict[str, list[Site]] = {}
        for site in self.observed:
            found.setdefault(site.statement.variable, []).append(site)
        return found

    def joined(self, sites: Sequence[Site], parts: Sequence[Any]) -> Any:
        """A part for each site of one name, by element or by event, in the order of its data."""
        if len(sites) == 1:
            return parts[0]
        order = self.order(sites, [len(part.shape) for part in parts])
        return np.concatenate([part.ravel() for part in parts])[order]

    def order(self, slices: Sequence[Site], ranks: Sequence[int]) -> np.ndarray:
        """What sorts the slices' flat parts into the whole's order. Each part has `rank` axes."""
        places = [
            self.places[site.name].min(tuple(range(rank, len(site.shape))))
            for site, rank in zip(slices, ranks)
        ]
        return np.argsort(np.concatenate(places, None))


@remembered
def resolve_bound(program: Program) -> Resolved:
    """Resolve, and so check, as much as has its data."""
    return Resolver(program).run()


def resolve(program: Program) -> Resolved:
    """The whole model, which must have all its inputs."""
    return complete(resolve_bound(program))


def complete(resolved: Resolved) -> Resolved:
    for site in with_inputs(resolved).parameters:
        if site.law.dtype is not float:
            raise ModelError(_discrete_parameter(site), site.name, site.statement.position)
    return resolved


def with_inputs(resolved: Resolved) -> Resolved:
    """The same, if nothing in it waits for a value."""
    program = resolved.program
    if unbound := resolved.unbound:
        name, others = unbound[0], [n for n in program.statements if n not in unbound]
        reason = (
            "it is read but never defined, so it is an input"
            if program[name].is_input
            else "it is read before its ~, so it must be observed"
        )
        message = f"{reason}, and it has no value. Bind it: model({name}=...)."
        if column := nearest(name, unused_columns(program)):
            message += f" The table has a column '{column}': is that it?"
        elif other := nearest(name, others):
            message += f" Or did you mean '{other}'?"
        if unbound[1:]:
            message += f" Also unbound: {', '.join(unbound[1:13])}."
        raise ModelError(message, name, program[name].position)
    return resolved


def unused_columns(program: Program) -> list[str]:
    return [name for name in program.columns or () if name not in program.statements]


def _discrete_parameter(site: Site) -> str:
    subject = "it is" if site.given is None else "its masked elements are"
    return (
        f"{subject} discrete and observed data depend on it, but a parameter must be continuous. "
        "Bind its values, or sum it out: for z = ~sl.bernoulli(p) and y = ~sl.normal(mu[z], s), "
        "write y = ~sl.mixture([1 - p, p], [sl.normal(mu[0], s), sl.normal(mu[1], s)])."
    )


class Resolver:
    """One forward pass over the statements."""

    def __init__(self, program: Program, classes: Classification | None = None) -> None:
        self.program, self.classes = program, classes or classify(program)
        self.lower = Lowering(lambda name: self.result.named[name], self.example)
        self.result = Resolved(program, self.classes, self.lower.lowered)
        self._examples: dict[Array, np.ndarray] = {}
        self._times_observed: dict[str, np.ndarray] = {}

    def run(self) -> Resolved:
        program, named, waiting = self.program, self.result.named, self.result.waiting
        for name, statement in program.statements.items():
            if statement.is_input or statement.needs_data:
                if name not in program.values:
                    waiting[name] = name
                elif statement.needs_data:
                    named[name] = self._read_early(name)
        for name, statement in program.statements.items():
            if lacking := [waiting[n] for n in (name, *statement.mentions) if n in waiting]:
                waiting[name] = lacking[0]
                continue
            with blame(name, statement.position):
                named[name] = self.statement(statement)
        sites = self.result.sites
        for name, counts in self._times_observed.items():
            if name in sites and not waiting:
                slices = [s for s in sites.values() if s.statement.variable == name != s.name]
                with blame(name, slices[0].statement.position):
                    sites[name] = bounded_by(sites[name], slices, counts)
        return self.result

    def given(self, name: str, shape: Shape = ()) -> Array | Coded:
        """A bound value. `shape` is what its statement expects, for matching by label."""
        return leaf(in_label_order(self._column(name), shape), name)

    def _column(self, name: str) -> Column:
        """A table's unnamed index only numbers its rows, even if those are labels too."""
        column = self.program.values[name]
        is_unnamed = getattr(column.index, "names", ()) == [None]
        if name in self.program.from_table and is_unnamed and column.index.dtype.kind in "iu":
            return replace(column, index=None)
        return column

    def _read_early(self, name: str) -> Array | Coded:
        column = self.program.values[name]
        if column.missing is not None:
            return variable(name, column.values.shape)
        return self.given(name)

    def statement(self, statement: Statement) -> Any:
        name = statement.name
        if name in self.program.values and not statement.is_random:
            if self.program.values[name].missing is not None:
                self.result.sites[name] = site = masked_whole(self.program, statement)
                return site.value
            if statement.is_input:
                return self._input(statement)
        if statement.distribution is None:
            assert statement.value is not None
            value = self.lower(statement.value)
            value = value if isinstance(value, tuple) else as_column(value)
            return self._overridden(name, value) if name in self.program.values else value
        lowered = self.lower(statement.distribution)
        if statement.is_factor:
            self.result.factors[name] = lowered
            return lowered
        if name in self.program.intervened:
            return self._overridden(name, variable(name, natural_shape(lowered)))
        return self.random(statement, lowered)

    def _input(self, statement: Statement) -> Any:
        if statement.declared is None:
            return self.given(statement.name)
        shape, dtype = self.lower(statement.declared)
        wanted = () if shape is None else tuple(n or 0 for n in declared_shape(shape))
        value = checked_type(self.given(statement.name, wanted), shape, dtype)
        if not any(map(levels_of, wanted)):
            return value
        tagged = tuple(want or own for want, own in zip(wanted, value.shape))
        if isinstance(value, Coded):
            return replace(value, codes=reshape(value.codes, tagged))
        return reshape(value, tagged)

    def _overridden(self, name: str, original: Any) -> Any:
        """A value that replaces a computed or drawn one, in that one's shape if it is smaller."""
        if self.program.values[name].missing is not None:
            raise ModelError("sl.do sets every element, so none can be masked. Fill them.")
        if not isinstance(original, Array):
            return self.given(name)
        value = self.given(name, original.shape)
        if isinstance(value, Coded) or (
            original.known and value.ndim and value.shape != original.shape
        ):
            return value
        try:
            return broadcast(value, broadcast_shapes(original.shape, value.shape))
        except ModelError:
            message = f"the value has shape {value.shape}, where {original.shape} is needed."
            raise ModelError(message) from None

    def random(self, statement: Statement, sized: SizedLaw) -> Array | Coded:
        """Add a statement's site, and give the value that later statements read."""
        name, law = statement.name, sized.law
        check_labels([sized.n or (), law.batch_shape])
        is_parameter = self.classes.activity[name] is Activity.PARAMETER
        if name not in self.classes.conditioned:
            value = variable(name, natural_shape(sized), law.dtype)
            return self._add(Site(statement, law, value, sized.weights, None, None, is_parameter))

        if statement.variable != name and statement.variable in self.result.sites:
            return self._masked_slice(statement, sized)
        written = self._observed_value(statement, natural_shape(sized))
        given = fitted_to(outcome_codes(written, law, self.lower.labeller), sized)
        law = law.for_outcome(given)
        column = self._column(name) if name in self.program.values else None
        if name in self.classes.observed and (column is None or not column.is_keyed):
            check_labels([written.shape[: given.ndim - len(law.event_shape)], law.batch_shape])
        missing = None if column is None else in_label_order(column, given.shape).missing
        value = given
        if missing is not None:
            events = missing.reshape(-1, int(np.prod(law.event_shape)))
            is_parameter |= bool((events.any(axis=1) != events.all(axis=1)).any())
            value = variable(name, given.shape, law.dtype)
            value = self.result.named[name] if statement.needs_data else value
        categories = written.categories if isinstance(written, Coded) else None
        site = Site(statement, law, value, sized.weights, given, missing, is_parameter, categories)
        enforce(replace(site, is_parameter=False).value_requirements())
        self._add(site)
        is_relabelled = law.categories is not None and levels_of(law.categories) is not None
        return written if missing is None and (categories is not None or is_relabelled) else value

    def _masked_slice(self, statement: Statement, sized: SizedLaw) -> Array:
        assert statement.value is not None
        part = self.lower(statement.value)
        self._count_slice(statement)
        return self._add(
            masked_slice(statement, sized, part, self.result.sites[statement.variable])
        )

    def _add(self, site: Site) -> Array:
        if (weights := site.weights) is not None:
            valid = (weights >= 0) & (weights < np.inf)
            enforce([Requirement("weights", "finite and not negative", valid, weights)])
            broadcast(weights, site.batch_shape)
        self.result.sites[site.name] = site
        return site.value

    def _observed_value(self, statement: Statement, shape: Shape) -> Array | Coded:
        name = statement.name
        if statement.declared is not None:
            return self._input(statement)
        if statement.needs_data and name not in self.classes.varying:
            return self.result.named[name]
        if name in self.program.values:
            return self.given(name, shape)
        assert statement.value is not None
        value = as_column(self.lower(statement.value))
        if isinstance(value, Array) and not value.known:
            source = variables_in([value])[0].attrs[0]
            raise ModelError(
                f"a ~ on a value that was already computed observes it, so it must be data, but "
                f"this depends on '{source}'. Bind that, or add the term with "
                "~sl.factor(distribution.logpdf(value)), minding the Jacobian."
            )
        if statement.variable != name:
            self._count_slice(statement)
        return value

    def _count_slice(self, statement: Statement) -> None:
        assert statement.value is not None
        name, sliced = statement.variable, statement.value
        whole, key = sliced.arguments([self.lower(part) for part in sliced.inputs])[0]
        places = data(np.arange(math.prod(whole.shape)).reshape(whole.shape), shape=whole.shape)
        taken = self.result.places[statement.name] = self.lower.labeller.getitem(places, key).value
        counts = self._times_observed.setdefault(name, np.zeros(places.size, int))
        np.add.at(counts, taken, 1)
        if (counts[taken] > 1).any():
            place = [int(i) for i in np.unravel_index(counts.argmax(), whole.shape)]
            raise ModelError(f"{name}{place} is observed twice. Make the slices separate.")

    def example(self, arrays: Sequence[Array]) -> list[np.ndarray]:
        """The arrays at one point inside the support of every variable so far."""
        rng = np.random.default_rng(0)
        for site in self.result.sites.values():
            if site.value.known or site.value in self._examples:
                continue
            if site.given is not None:
                value = site.given
            elif site.law.dtype is float:
                free = rng.uniform(0.1, 0.9, site.law.support.free_shape(site.shape))
                value = site.law.support.constrain(data(free), site.shape)[0]
            else:
                value = data(np.ones(site.shape, int))
            self._examples[site.value] = evaluate([value], self._examples)[0]
        unknown = [v for v in variables_in(arrays) if v not in self._examples]
        return evaluate(arrays, self._examples | {v: np.ones(v.shape) for v in unknown})


def leaf(column: Column, name: str, shape: Shape | None = None) -> Array | Coded:
    values = data(column.values, name, shape)
    if column.categories is None:
        return values
    return Coded(values, column.categories, name, column.has_own_order)
