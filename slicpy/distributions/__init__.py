"""Distributions, one record each."""

from slicpy.distributions import censoring, mixtures
from slicpy.distributions.catalogue import categories, counts, matrices, positive, real, vectors
from slicpy.distributions.censoring import Censored, IntervalCensored
from slicpy.distributions.domains import DOMAINS
from slicpy.distributions.family import Combination, Family
from slicpy.distributions.law import Draws, Law, Operand, Requirement, Support
from slicpy.distributions.mixtures import AxisMixture, Mixture, Point
from slicpy.distributions.ordering import Ordered
from slicpy.distributions.plain import Plain
from slicpy.distributions.truncation import Truncated

FAMILIES: dict[str, Family] = {
    family.name: family
    for module in (real, positive, counts, categories, vectors, matrices, mixtures, censoring)
    for family in vars(module).values()
    if isinstance(family, Family)
}

__all__ = [
    "DOMAINS",
    "FAMILIES",
    "AxisMixture",
    "Censored",
    "Combination",
    "Draws",
    "Family",
    "IntervalCensored",
    "Law",
    "Mixture",
    "Operand",
    "Ordered",
    "Plain",
    "Point",
    "Requirement",
    "Support",
    "Truncated",
]
