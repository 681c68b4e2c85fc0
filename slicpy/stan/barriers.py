"""Terms of minus infinity, where a condition of a distribution fails and Stan would not notice."""

from __future__ import annotations

import functools

import numpy as np

from slicpy.arrays import Array, substitute
from slicpy.arrays import arithmetic as ops
from slicpy.distributions.proofs import is_true
from slicpy.passes.density import as_written
from slicpy.passes.resolve import Resolved
from slicpy.passes.sites import Site
from slicpy.stan.laws import Written, density_of, unchecked
from slicpy.stan.terms import add_sum
from slicpy.stan.values import Value


class Barriers:
    def __init__(self, resolved: Resolved) -> None:
        self.resolved = resolved

    def add(self, site: Site, written: Written, x: Value, gaps: Value | None) -> None:
        """For the arguments, and for a given value but for its `gaps`, which are drawn."""
        law, values = written.law, written.values
        if density_of(law):
            return
        conditions = law.requirements()
        if site.given is not None:
            own = law.support.requirements(values.leaf(x))
            if gaps is not None and not law.event_shape:
                own = [one._replace(holds=one.holds | values.leaf(gaps)) for one in own]
            conditions = conditions + own
        subjects = self._in_doubt(site)
        found = unchecked(law, values, [one for one in conditions if one.subject in subjects])
        for holds in dict.fromkeys(one.holds for one in found):
            add_sum(values.w, values(ops.where(holds, 0.0, -np.inf)))

    def _in_doubt(self, site: Site) -> set[str]:
        """The subjects of the conditions that neither the data nor the constraints settle."""
        found = site.law.requirements()
        if site.given is not None:
            found = found + site.value_requirements()
        found = [one for one in found if not one.holds.known and one.holds not in self._declared]
        proved = substitute([one.holds for one in found], self._constrained if found else {})
        return {one.subject for one, holds in zip(found, proved) if not is_true(holds)}

    @functools.cached_property
    def _declared(self) -> set[Array]:
        """The conditions that the types of the parameters see to."""
        sites = [s for s in self.resolved.sites.values() if s.is_parameter and s.given is None]
        return {one.holds for site in sites for one in site.law.support.requirements(site.value)}

    @functools.cached_property
    def _constrained(self) -> dict[Array, Array]:
        return as_written(self.resolved).values
