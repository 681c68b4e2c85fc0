"""The left side of a formula, and the distribution of the outcome."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import ndtr

from slicpy.errors import ModelError, first_fault, listing, nearest
from slicpy.formulas.design import spread
from slicpy.formulas.draft import stem
from slicpy.formulas.syntax import Tree
from slicpy.formulas.variables import FACTOR_CALLS, Variables
from slicpy.language.vocabulary import CONSTRUCTORS as LAWS
from slicpy.model.expr import as_expr
from slicpy.passes.labels import Coded

BINARY_LINKS = ("logit", "probit", "cloglog")
LINKS = {
    "gaussian": ("identity",),
    "student_t": ("identity",),
    "bernoulli": BINARY_LINKS,
    "binomial": BINARY_LINKS,
    "poisson": ("log",),
    "negative_binomial": ("log",),
    "gamma": ("log",),
}
ALIASES = {"normal": "gaussian", "student": "student_t", "t": "student_t"} | dict.fromkeys(
    ["negbinomial", "negativebinomial", "neg_binomial", "neg_binomial_2", "negbin", "nb"],
    "negative_binomial",
)
LEAST_MEAN = 0.001  # keeps the prior's centre finite where every count is 0


def _family_and_link(family: Any, link: Any) -> tuple[str, str]:
    name = str(family).lower().replace("-", "_").replace(" ", "_").replace(".", "_")
    name = ALIASES.get(name, name)
    if name not in LINKS:
        hint = f" Did you mean '{match}'?" if (match := nearest(name, LINKS)) else ""
        raise ModelError(f"family is {family!r}, but must be one of {listing(LINKS)}.{hint}")
    if link is not None and link not in LINKS[name]:
        raise ModelError(f"link is {link!r}, but the {name} family has {listing(LINKS[name])}.")
    return name, link or LINKS[name][0]


class Outcome:
    """What is observed, with its trials, weights and offset, each None if absent."""

    def __init__(self, variables: Variables, left: Tree, family: Any, link: Any) -> None:
        self.variables, self.draft = variables, variables.draft
        self.family, self.link = _family_and_link(family, link)
        self.trials: Any = None
        self.weights: Any = None
        self.offset: Any = None
        left = left.bare()
        if left.is_chain("|") and len(left.parts) == 2:
            left, additions = left.parts
            for addition in additions.parts if additions.is_chain("+") else [additions]:
                self._add(addition)
        self.name = self._successes(left) if left.is_call("cbind") else self._named(left)
        if self.trials is not None and self.family != "binomial":
            raise ModelError('An outcome with trials needs family="binomial".')

    def _add(self, tree: Tree) -> None:
        if not tree.is_call("trials", "weights") or len(tree.parts) != 1:
            raise ModelError(
                f"{tree} cannot follow the outcome's bar: use trials(n) or weights(w)."
            )
        (given,) = tree.parts
        value = given.value if given.kind == "number" else self.variables.expression(given)
        setattr(self, tree.value, value)

    def _named(self, tree: Tree) -> str:
        if self.link in BINARY_LINKS and tree.is_call(*FACTOR_CALLS[:2]) and len(tree.parts) == 1:
            tree = tree.parts[0]
        value = self.variables.expression(tree)
        lowered = self.variables.checked(value, tree)
        if len(lowered.shape) > 1:
            raise ModelError(f"The outcome must be one column, and {tree} has several.")
        if self.link in BINARY_LINKS and isinstance(lowered, Coded) and len(lowered.categories) > 2:
            used = lowered.categories[np.unique(lowered.codes.value)]
            if len(used) > 2:
                raise ModelError(
                    f"The outcome {tree} has {len(used)} labels ({listing(used, 4)}), but must "
                    f"have two. Say which is a success, as in {tree} == {listing(used[-1:])} ~ ..."
                )
            self.draft.drop_empty_categories(value)
        return str(self.draft.named(stem(str(tree)), value).attrs[0])

    def _successes(self, tree: Tree) -> str:
        if len(tree.parts) != 2 or self.trials is not None:
            raise ModelError("Write cbind(successes, failures), or successes | trials(n).")
        successes, failures = (part.bare() for part in tree.parts)
        if failures.value == ("-",) and failures.parts[1] == successes:
            self._add(Tree("call", "trials", failures.parts[:1]))
            return self._named(successes)
        # Both columns stay inputs: their total is given, and how it splits is the outcome.
        hits, misses = map(self.variables.expression, (successes, failures))
        self.trials = self.draft.define("trials", hits + misses)
        return str(self.draft.define("successes", self.trials - misses).attrs[0])

    def _values(self) -> Any:
        """The outcome's observed elements, and their offsets."""
        column = self.draft.columns.get(self.name)
        if column is not None and column.missing is not None:
            seen = ~column.missing
            offset = None if self.offset is None else self.draft.value(self.offset)[seen]
            return column.values[seen], offset
        value = self.draft.block.read(self.name)
        if isinstance(labels := self.draft.lowered(value), Coded):
            raise ModelError(
                f"The outcome '{self.name}' holds labels ({listing(labels.categories, 4)}), but "
                f'the {self.family} family needs numbers. For two labels, give family="bernoulli".'
            )
        return value, self.offset

    def _less_offset(self) -> Any:
        values, offset = self._values()
        return values if offset is None else values - offset

    def centre(self) -> Any:
        """A rough value of the linear predictor, less the offset."""
        if self.link == "identity":
            return self._less_offset().mean()
        if self.link == "log":
            values, offset = self._values()
            numbers = self.draft.lowered(as_expr(values)).value
            if (negative := numbers < 0).any():
                fault = first_fault(negative, numbers)
                raise ModelError(f"the value {fault}, but it cannot be negative.", self.name)
            centre = np.log(values.mean() + (0 if self.family == "gamma" else LEAST_MEAN))
            return centre if offset is None else centre - np.log(np.exp(offset).mean())
        return 0 if self.offset is None else -self.offset.mean()

    def scale(self, centred: bool = True) -> Any:
        """The outcome's standard deviation, or else its size. On a link's scale, None."""
        if self.link != "identity":
            return None

        def define() -> Any:
            values = self._less_offset()
            if centred:
                return self.draft.define(f"{self.name}_scale", spread(values))
            return self.draft.define(f"{self.name}_size", np.hypot(values.mean(), self.scale()))

        return self.draft.once(("outcome", centred), define)

    def observe(self, predictor: Any) -> None:
        weights = {} if self.weights is None else {"weights": self.weights}
        name, arguments = self._law(predictor)
        self.draft.block.define(self.name, ~LAWS[name](*arguments, **weights), self.draft.position)

    def _law(self, predictor: Any) -> tuple[str, list[Any]]:
        define = self.draft.define
        if self.link == "identity":
            sigma = define("sigma", ~LAWS["student_t"](3, 0, self.scale(), lower=0))
            if self.family == "gaussian":
                return "normal", [predictor, sigma]
            return "student_t", [define("nu", ~LAWS["gamma"](2, 0.1, lower=1)), predictor, sigma]
        if self.family == "poisson":
            return "poisson_log", [predictor]
        if self.link == "log":
            shape = define("shape", ~LAWS["inv_gamma"](0.4, 0.3))
            if self.family == "gamma":
                return "gamma", [shape, shape * np.exp(-predictor)]
            return "neg_binomial_2_log", [predictor, shape]
        name, trials = ("bernoulli", []) if self.trials is None else ("binomial", [self.trials])
        if self.family == "binomial" and self.trials is None:
            self._check_binary()
        if self.link == "logit":
            return f"{name}_logit", [*trials, predictor]
        chance = ndtr(predictor) if self.link == "probit" else -np.expm1(-np.exp(predictor))
        return name, [*trials, chance]

    def _check_binary(self) -> None:
        values = self.draft.lowered(self.draft.block.read(self.name))
        if not isinstance(values, Coded) and not np.isin(values.value, (0, 1)).all():
            raise ModelError(
                f"'{self.name}' is not all 0 and 1, so it needs its number of trials. Write "
                "cbind(successes, failures) ~ ..., or successes | trials(n) ~ ..."
            )
