"""The record of a distribution."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from slicpy.arrays import Array, as_array
from slicpy.arrays.indexing import static
from slicpy.distributions.domains import SIZE, as_support
from slicpy.distributions.law import Law, Requirement, Support
from slicpy.distributions.links import Link
from slicpy.distributions.ordering import Ordered
from slicpy.distributions.plain import Plain
from slicpy.distributions.proofs import provable
from slicpy.distributions.supports import as_bound
from slicpy.distributions.truncation import Truncated
from slicpy.errors import ModelError, listing

Formula = Callable[..., Any]


class Family:
    """A distribution, from which gradients, constraints, truncation and the rest are derived.

    The formulas are written with NumPy's and `scipy.special`'s functions, and are traced. They
    may assume that the value is in the support and that each argument is in its domain.

    Args:
        name: What errors and tables call it.
        logpdf: `logpdf(x, *arguments)`, normalised, with one element for each event.
        parameters: Each argument's domain by name, such as `{"mu": "real", "sigma": "positive"}`.
            By default they are `logpdf`'s own arguments after the first, all real.
        support: A domain, or a function of the arguments that gives one. A domain is a name
            such as "positive", a pair `(lower, upper)` or `("integer", lower, upper)`.
        sampler: `sampler(rng, size, *arguments)` on NumPy arrays that broadcast to `size`, apart
            from their events' axes. Without it, draws invert `logcdf`.
        logcdf: `logcdf(x, *arguments)`, which truncation and censoring need.
        logsf: The same for P(X > x). Either tail follows from the other, less exactly.
        quantile: `quantile(log_p, above, *arguments)` on NumPy arrays: the value with that log
            probability below it, or above it. It speeds up draws from far tails.
        location_scale: The names of the location and the scale, if the family has that form.
        symmetric: Whether it is symmetric about its location, or about 0 if it has none.
        requires: A function of the arguments that lists conditions between them.
        categories: A function of the arguments that gives the number of categories.
        total: The name of an optional last argument, which an outcome's sum stands in for.
        link: The family to use instead where an argument is an inverse link's result.
        normalised: False for an improper density, whose bounds are then plain.
        stan: The name of Stan's distribution with the same arguments.
        doc: One line for the reference.
    """

    def __init__(
        self,
        name: str,
        logpdf: Formula,
        parameters: Mapping[str, Any] | Sequence[str] | None = None,
        support: Any = "real",
        *,
        sampler: Formula | None = None,
        logcdf: Formula | None = None,
        logsf: Formula | None = None,
        quantile: Formula | None = None,
        location_scale: tuple[str, str] | None = None,
        symmetric: bool = False,
        requires: Callable[..., list[Requirement]] | None = None,
        categories: Callable[..., int] | None = None,
        total: str | None = None,
        link: Link | None = None,
        normalised: bool = True,
        stan: str | None = None,
        doc: str = "",
    ) -> None:
        if not (isinstance(name, str) and name.isidentifier() and callable(logpdf)):
            raise ModelError(
                "a distribution needs a name that is an identifier and a function for its log "
                "density: sl.distribution('name', logpdf)."
            )
        self.name, self.logpdf, self.doc, self.stan = name, logpdf, doc, stan
        self.domains = _domains(name, logpdf, parameters)
        self.parameters = tuple(self.domains)
        self.support = support if callable(support) else as_support(support)
        self.sampler, self.logcdf, self.logsf, self.quantile = sampler, logcdf, logsf, quantile
        self.location_scale, self.symmetric = location_scale, symmetric
        self.requires, self.categories, self.total = requires, categories, total
        self.link, self.normalised = link, normalised
        if location_scale and not (
            len(location_scale) == 2 and {*location_scale} <= {*self.domains}
        ):
            raise ModelError(f"location_scale must name two of {listing(self.parameters)}.")

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(self.parameters)})"

    @property
    def optional(self) -> tuple[str, ...]:
        """The last parameters, which may be left out or be None."""
        return (self.total,) if self.total else ()

    def law(self, *args: Any, lower: Any = None, upper: Any = None, ordered: bool = False) -> Law:
        if not len(self.parameters) - len(self.optional) <= len(args) <= len(self.parameters):
            raise ModelError(f"{self!r} takes {len(self.parameters)} arguments, not {len(args)}.")
        given = [*args, *[None] * (len(self.parameters) - len(args))]
        law = self._bounded(given, as_bound(lower, -np.inf), as_bound(upper, np.inf))
        return Ordered(law) if ordered else law

    def _bounded(self, args: list[Any], lower: Array | None, upper: Array | None) -> Law:
        law = self._unbounded(args)
        return law if lower is None and upper is None else Truncated(law, lower, upper)

    def _unbounded(self, args: list[Any]) -> Law:
        arguments = [self._argument(name, arg) for name, arg in zip(self.parameters, args)]
        if self.link:
            place = self.parameters.index(self.link.parameter)
            if found := self.link.undo(arguments[place]):
                arguments[place] = found.value
                conditions = []
                if found.factor is not None:
                    subject = f"factor of exp(...) in {self.link.parameter.rstrip('_')}"
                    holds = provable(found.factor >= 0)
                    conditions.append(Requirement(subject, "at least 0", holds, found.factor))
                return Plain(self.link.family, arguments, conditions)
        return Plain(self, arguments)

    def _argument(self, name: str, given: Any) -> Any:
        if given is None and name in self.optional:
            return None
        if given is None or isinstance(given, Law | str):
            what = "a distribution" if isinstance(given, Law) else repr(given)
            raise ModelError(f"{name} of {self.name} must be a number or an array, not {what}.")
        if self.domains[name] is not SIZE:
            return as_array(given)
        length = static(given)
        if not isinstance(length, int) or length < 1:
            raise ModelError(
                f"{name} of {self!r} must be a whole number of at least 1, not {length}."
            )
        return length


def _domains(name: str, logpdf: Formula, parameters: Any) -> dict[str, Support]:
    signature = inspect.signature(logpdf)
    if parameters is None:
        parameters = list(signature.parameters)[1:]
    if not isinstance(parameters, Mapping):
        parameters = dict.fromkeys(parameters, "real")
    if taken := {*parameters} & {"n", "lower", "upper", "ordered"}:
        raise ModelError(f"{listing(sorted(taken))} is a keyword of every distribution: rename it.")
    try:
        signature.bind("x", *parameters)
    except TypeError:
        expected = ", ".join(["x", *parameters])
        raise ModelError(f"the logpdf of {name} must take the arguments ({expected}).") from None
    return {parameter: as_support(domain) for parameter, domain in parameters.items()}


class Combination(Family):
    """A family whose arguments include other distributions.

    `build(*arguments)` makes the law. If it `takes_bounds`, it also gets `lower` and `upper`,
    which then do not truncate.
    """

    def __init__(
        self,
        name: str,
        build: Callable[..., Law],
        parameters: Sequence[str],
        doc: str,
        takes_bounds: bool = False,
    ) -> None:
        super().__init__(name, lambda x, *args: build(*args).logpdf(x), parameters, doc=doc)
        self.build, self.takes_bounds = build, takes_bounds

    def _bounded(self, args: list[Any], lower: Array | None, upper: Array | None) -> Law:
        if self.takes_bounds:
            return self.build(*args, lower, upper)
        return super()._bounded(args, lower, upper)

    def _unbounded(self, args: list[Any]) -> Law:
        return self.build(*args)
