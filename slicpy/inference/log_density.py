"""A model's log density, for checking by hand and for other samplers."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np

from slicpy.arrays import evaluate, gradient, total, variables_in
from slicpy.errors import ModelError
from slicpy.kernels import Kernel
from slicpy.language.model import Model, model_of, program_of
from slicpy.model.program import Program, remembered
from slicpy.passes.density import barriers, parameter_values, terms
from slicpy.passes.resolve import resolve
from slicpy.rewrites.plan import SHORTENINGS, plan


class LogDensity:
    """The log density on the unconstrained scale, with its Jacobian; parameters are as written.

    Calling it with `theta`, of length `dim`, gives the value and the gradient.
    """

    def __init__(self, program: Program, rewrites: frozenset[str] = SHORTENINGS) -> None:
        found = plan(resolve(program), rewrites)
        self.space, value = found.written, found.log_density
        self.dim = self.space.dim
        position = [self.space.position]
        self.kernel = Kernel(position, [value, *gradient(value, position)])
        self._threads, self._model = threading.local(), model_of(program)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process compiles it again."""
        return log_density, (self._model,)

    def __call__(self, theta: Any) -> tuple[float, np.ndarray]:
        try:
            instance = self._threads.instance
        except AttributeError:
            instance = self._threads.instance = self.kernel.instance()
        instance.inputs[0][:] = self._checked(theta)
        instance.run()
        value = float(instance.outputs[0])
        return value if value == value else -np.inf, instance.outputs[1].copy()

    def constrain(self, theta: Any) -> dict[str, np.ndarray]:
        """The parameters by name."""
        space = self.space
        values = evaluate(list(space.values.values()), {space.position: self._checked(theta)})
        return {site.name: np.array(value)[()] for site, value in zip(space.sites, values)}

    def unconstrain(self, parameters: Mapping[str, Any]) -> np.ndarray:
        """The `theta` of these parameter values."""
        theta = self.space.unconstrain(parameters, np.zeros(self.dim))
        _require_all(list(self.space.places), parameters)
        return theta

    def _checked(self, theta: Any) -> np.ndarray:
        theta = np.asarray(theta, float)
        if theta.shape != (self.dim,):
            raise ModelError(f"theta has shape {theta.shape}, but this model needs ({self.dim},).")
        return theta


def _require_all(names: list[str], given: Mapping[str, Any]) -> None:
    if lacking := [name for name in names if name not in given]:
        raise ModelError(f"Every parameter needs a value. Missing: {', '.join(lacking)}.")


compiled_density = remembered(LogDensity)


def log_density(model: Model) -> LogDensity:
    """The compiled log density and gradient of a model, for use with other samplers."""
    return compiled_density(program_of(model))


def logp(model: Model, /, **parameters: Any) -> float:
    """The normalised joint log density of these values and of what is observed, no Jacobian.

    Every parameter needs a value. A generated `~` that is given one adds its own term.
    """
    resolved = resolve(program_of(model))
    unknown = [site for site in resolved.sites.values() if not site.value.known]
    values = parameter_values(unknown, parameters)
    _require_all([site.name for site in resolved.parameters], values)
    sites = [site for site in unknown if site.name in values]
    extra = [site for site in sites if not site.has_term]
    joint = total([*terms(resolved).values(), *(site.log_density() for site in extra)])
    _require_all([leaf.attrs[0] for leaf in variables_in([joint])], values)
    point = {site.value: values[site.name].value for site in sites}
    for site in sites:  # In order, since a value outside its support may be a later one's index.
        conditions = site.law.requirements() + site.law.support.requirements(values[site.name])
        if not all(holds.all() for holds in evaluate([c.holds for c in conditions], point)):
            return -np.inf
    value, barrier = evaluate([joint, total(barriers(resolved))], point)
    return float(value) if barrier == 0 else -np.inf
