"""The model's own laws, built on stand-ins, and with Stan's densities in the place of theirs.

So truncation, censoring and mixtures reach Stan by the formulas that slicpy itself uses.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from slicpy.arrays import Array, cast, variables_in
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.array import node
from slicpy.arrays.axes import broadcast_shapes, broadcasts_to
from slicpy.distributions import Combination, Family, Law, Mixture, Plain, Requirement
from slicpy.distributions.catalogue.real import flat
from slicpy.distributions.domains import SIZE
from slicpy.distributions.law import all_of
from slicpy.distributions.links import log_of
from slicpy.model.distribution import Distribution
from slicpy.model.expr import REFERENCE, Expr
from slicpy.passes.labels import lacks_baseline
from slicpy.stan.code import Code, conditional
from slicpy.stan.functions import STAN_CALL, StanFamily, density_function, has_scalar_arguments
from slicpy.stan.indexing import with_baseline
from slicpy.stan.matrices import by_event
from slicpy.stan.movement import pick
from slicpy.stan.primitives import StandIns, beforehand
from slicpy.stan.sizes import Shape, Whole
from slicpy.stan.values import Value, as_integer, as_real, from_one
from slicpy.stan.writer import Writer

if TYPE_CHECKING:
    from slicpy.stan.expressions import Expressions

Leaf = Callable[[Expr, str], Array]  # the stand-in for an argument, given its parameter's name

STANDARD_FORMS = {"std_lognormal": "lognormal"}  # Stan has these only with arguments 0 and 1
OWN_TAILS = ("student_t",)  # Stan's distribution function reads better, and is as exact
INVERSE_LINKS = ("expit", "exp", "softmax", "ndtr", "expm1", "negative", "subtract")


@dataclass(frozen=True, eq=False)
class Density:
    """A Stan function in the place of one of a family's formulas."""

    family: Family
    name: str
    suffix: str
    is_vectorised: bool = True

    @property
    def parameters(self) -> list[str]:
        """Those that Stan's density takes."""
        domains, total = self.family.domains, self.family.total
        return [name for name, domain in domains.items() if domain is not SIZE and name != total]

    def ranks(self) -> list[int]:
        support = self.family.support
        own = int(self.family.total is not None) if callable(support) else support.rank
        return [own, *(self.family.domains[name].rank for name in self.parameters)]

    def __call__(self, x: Array, *args: Any) -> Array:
        named = dict(zip(self.family.parameters, args))
        return self.node([x, *(named[name] for name in self.parameters)])

    def node(self, operands: Sequence[Array]) -> Array:
        shapes = [x.shape[: x.ndim - rank] for x, rank in zip(operands, self.ranks())]
        return node(STAN_CALL, operands, (self,), broadcast_shapes(*shapes), float)

    def operands(self, w: Writer, x: Value, *args: Value) -> list[tuple[Value, int]]:
        """The value and the arguments as the types that Stan wants, with their ranks."""
        ranks = self.ranks()
        events = [n for one, r in zip((x, *args), ranks) for n in one.shape[one.ndim - r :]]
        for length in events:
            w.sizes.unify(events[0], length)
        if self.family.categories and self.is_vectorised:
            x = from_one(x, events[0] + (ranks[1] == 0))
        else:
            x = as_integer(x) if self.suffix == "lpmf" else as_real(x)
        typed = [as_domain(self.family, name, arg) for name, arg in zip(self.parameters, args)]
        return list(zip([x, *typed], ranks))

    def arguments(self, codes: Sequence[Code]) -> list[object]:
        return [0, 1] if self.name == STANDARD_FORMS.get(self.family.name) else list(codes)

    def value(self, w: Writer, *operands: Value) -> Value:
        def form(x: Code, *args: Code) -> Code:
            return conditional(f"{self.name}_{self.suffix}", x, *self.arguments(args))

        return by_event(w, form, self.operands(w, *operands), (), self.suffix)


def as_domain(family: Family, parameter: str, value: Value) -> Value:
    is_int = family.domains[parameter].dtype is int and family.stan
    return as_integer(value) if is_int else as_real(value)


def stan_name(family: Family) -> str | None:
    is_standard = family.name in STANDARD_FORMS and not family.parameters
    return family.stan or (STANDARD_FORMS[family.name] if is_standard else None)


def density_of(law: Law) -> Density | None:
    logpdf = law.family.logpdf if isinstance(law, Plain) else None
    return logpdf if isinstance(logpdf, Density) else None


def leaves(law: Law) -> Iterator[Law]:
    """The laws that hold no others."""
    if isinstance(law, Mixture):
        for component in law.components:
            yield from leaves(component)
    elif inner := getattr(law, "inner", None):
        yield from leaves(inner)
    else:
        yield law


def unchecked(law: Law, stand_ins: StandIns, found: Sequence[Requirement]) -> list[Requirement]:
    """The conditions that involve random variables, and that Stan's densities do not test."""
    tested = {r.holds for leaf in leaves(law) if density_of(leaf) for r in leaf.requirements()}
    return [
        one
        for one in found
        if one.holds not in tested
        and not all(stand_ins.done[leaf].known for leaf in variables_in([one.holds]))
    ]


@dataclass(frozen=True, eq=False)
class Written:
    """A distribution with its statement's modifiers. `values` translates its arrays."""

    law: Law
    values: StandIns
    n: Shape | None
    weights: Array | None

    def shape(self, *others: Shape) -> Shape:
        """That of a value, given those of other arrays that have one element an event."""
        shapes = [self.values.shape(one.batch_shape) for one in self.law.operands()]
        weights = () if self.weights is None else self.values.shape(self.weights.shape)
        batch = self.values.w.sizes.broadcast([*others, self.n or (), *shapes, weights])
        return batch + self.values.shape(self.law.event_shape)

    def fit(self, x: Value) -> None:
        """Tie the lengths of a value to those of the distribution."""
        shape = self.shape(x.shape[: x.ndim - len(self.law.event_shape)])
        for own, wanted in zip(x.shape, shape):
            self.values.w.sizes.unify(own, wanted)

    def observing(self, x: Value) -> Written:
        """The distribution that predicts this outcome."""
        self.fit(x)
        return replace(self, law=self.law.for_outcome(self.values.leaf(x)))


class Laws:
    def __init__(self, expressions: Expressions) -> None:
        self.t, self.w = expressions, expressions.w
        self._families: dict[Family, Family] = {}

    def written(self, distribution: Expr, name: str = "", stores: bool = False) -> Written:
        """Variables for arguments start with `name`. If it `stores`, each computed one has one."""
        values, t = StandIns(self.t.inputs), self.t

        def leaf(argument: Expr, parameter: str) -> Array:
            value = t.array(t(argument))
            hint = f"{name}_{parameter.rstrip('_')}" if name else None
            if stores and value.cost and value.shape:
                value = t.memo[argument] = self.w.store(value, hint)
            elif hint and value.cost and value.shape:
                value = replace(value, hint=hint)
            return values.leaf(beforehand(self.w, value, hint=hint))

        law = self._law(distribution, values, leaf)
        modifiers = distribution.arguments([t(child) for child in distribution.inputs])[1]
        t.node = distribution
        n, weights = modifiers.get("n"), modifiers.get("weights")
        shape = None if n is None else t.shape(n)
        weights = None if weights is None else values.leaf(beforehand(self.w, t.array(weights)))
        return Written(law, values, shape, None if weights is None else cast(weights, float))

    def method(self, name: str, distribution: Expr, x: Value) -> Value:
        """`distribution.logpdf(x)`, or a tail."""
        written = self.written(distribution)
        law, values = written.law, written.values
        result = getattr(law, "guarded_logpdf" if name == "logpdf" else name)(values.leaf(x))
        conditions = [one.holds for one in unchecked(law, values, law.requirements())]
        fitting = [h if broadcasts_to(h.shape, result.shape) else h.all() for h in conditions]
        return values(ops.where(all_of(fitting), result, -float("inf")))

    def _law(self, distribution: Expr, values: StandIns, leaf: Leaf) -> Law:
        family, t = distribution.op.family, self.t  # type: ignore[attr-defined]
        args, modifiers = distribution.arguments()

        def lowered(written: Any, parameter: str) -> Any:
            if isinstance(written, list | tuple):
                return [lowered(item, parameter) for item in written]
            if isinstance(written, Distribution):
                return self._law(written, values, leaf)
            if not isinstance(written, Expr):
                return written
            if family.domains.get(parameter) is SIZE:
                value, t.node = t(written), distribution
                return values.axis(t.size(value))
            if parameter in family.parameters[:1] and lacks_baseline(family.name, t.typed[written]):
                return values.leaf(with_baseline(t, t(written), t(written).ndim - 1))
            if parameter == "weights" and isinstance(args[0], list | tuple):
                share = self._unfolded(written, leaf, "logit")
                return share if _is_stabler(share) else leaf(written, "weight")
            return leaf(written, parameter)

        arguments = [lowered(arg, name) for arg, name in zip(args, family.parameters)]
        options = {k: lowered(v, k) for k, v in modifiers.items() if k not in ("n", "weights")}
        if family.link:
            place = family.parameters.index(family.link.parameter)
            linked = self._unfolded(args[place], leaf, "predictor")
            if linked is not None and family.link.undo(linked):
                arguments[place] = linked
            elif family.domains[family.link.parameter].upper is not None and _is_stabler(linked):
                return family.law(*arguments[:place], linked, *arguments[place + 1 :], **options)
        law = self._with_density(family, arguments).law(*arguments, **options)
        if isinstance(law, Mixture) and isinstance(law.weights, Array):
            _pick_shares(values, law.weights, law.shares)
        return law

    def _unfolded(self, written: Any, leaf: Leaf, parameter: str) -> Array | None:
        """An argument whose inverse link is open to view, even through a name."""
        program = self.t.resolved.program

        def unfolded(expression: Expr, depth: int) -> Array:
            source = expression
            if source.op is REFERENCE and source.attrs[0] not in program.values:
                statement = program[source.attrs[0]]
                if statement.distribution is None and statement.value is not None:
                    source = statement.value if statement.value.op.name != "exp" else source
            if depth and source.op.name in INVERSE_LINKS and not self.t.typed[source].known:
                is_last = source.op.name in ("expit", "softmax", "ndtr", "exp")
                inner = (depth - 1) * (not is_last)
                return self.t.lowering.apply(source, {c: unfolded(c, inner) for c in source.inputs})
            return leaf(expression, parameter)

        return unfolded(written, 3) if isinstance(written, Expr) else None

    def _with_density(self, family: Family, arguments: Sequence[Any]) -> Family:
        """A copy of the record whose density is a Stan function, if there can be one."""
        if isinstance(family, Combination) or family is flat:
            return family
        if family not in self._families:
            law, name = family.law(*arguments), stan_name(family)
            if not (name or (has_scalar_arguments(family) and not law.event_shape)):
                return family
            suffix = "lpmf" if law.dtype is int else "lpdf"
            self._families[family] = self._copied(family, suffix)
        return self._families[family]

    def _copied(self, family: Family, suffix: str) -> Family:
        name, copied = stan_name(family), StanFamily(family, self.t.inputs)
        function = name or density_function(self.t.inputs, family, suffix)
        copied.logpdf = Density(family, function, suffix, is_vectorised=bool(name))
        if name in OWN_TAILS:
            copied.logcdf, copied.logsf = Density(family, name, "lcdf"), None
        if family.link:
            copied.link = family.link._replace(family=self._copied(family.link.family, suffix))
        return copied


def _pick_shares(values: StandIns, weights: Array, shares: Sequence[Array]) -> None:
    """Left to the general route, these slices would tie the program to the sizes at hand."""
    whole = values(weights)
    values.w.sizes.unify(Whole.of(len(shares)), whole.shape[-1])
    for place, share in enumerate(shares, 1):
        values.done[share] = pick(whole, whole.ndim - 1, Whole.of(place))


def _is_stabler(probability: Array | None) -> bool:
    """Whether slicpy has its logarithm without rounding, as under a probit link."""
    return probability is not None and log_of(probability).op is not ops.log
