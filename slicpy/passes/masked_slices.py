"""Masked data that are observed in slices, as in an autoregression with gaps.

The gaps are parameters of a flat site for the whole name. Each slice adds its own density.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from slicpy.arrays import Array, cast, data, substitute, variable
from slicpy.distributions import FAMILIES
from slicpy.errors import ModelError
from slicpy.model.distribution import FamilyCall, distribution
from slicpy.model.program import Program, Statement
from slicpy.passes.lowering import SizedLaw, enforce
from slicpy.passes.sites import Site, fitted_to

FLAT = FamilyCall("flat", FAMILIES["flat"].law, FAMILIES["flat"])  # type: ignore[arg-type]


def masked_whole(program: Program, statement: Statement) -> Site:
    name, column = statement.name, program.values[statement.name]
    is_sliced = any(s.variable == name != s.name for s in program.statements.values())
    if not (is_sliced and statement.is_input) or column.categories is not None:
        raise ModelError(
            "it has masked elements, but no distribution of its own to infer them from. "
            f"Fill them, or put one ~ on the whole of it: m.{name} = ~sl.normal(...), "
            f"whose arguments may read m.{name} itself."
        )
    given = cast(data(column.values, name), float)
    value = variable(name, given.shape)
    implied = replace(statement, distribution=distribution(FLAT, [], {}))
    return Site(implied, FLAT.family.law(), value, None, given, column.missing, True)


def masked_slice(statement: Statement, sized: SizedLaw, part: Array, whole: Site) -> Site:
    assert whole.given is not None and whole.missing is not None
    value = fitted_to(part, sized)
    [given] = substitute([value], {whole.value: whole.given})
    [marks] = substitute([value], {whole.value: data(whole.missing.astype(float))})
    law, gaps = sized.law.for_outcome(given), marks.value.astype(bool)
    if not gaps.any():
        value = given
    elif law.dtype is not float:
        raise ModelError(
            f"its masked elements would be parameters, but {law.name} is discrete. Fill them, or "
            "drop their rows."
        )
    enforce(Site(statement, law, given, None, given, gaps).value_requirements())
    return Site(statement, law, value, sized.weights, given, inferred=gaps if gaps.any() else None)


def bounded_by(whole: Site, slices: list[Site], times_observed: np.ndarray) -> Site:
    """The whole name's site, within the bounds that the slices with gaps have in common."""
    assert whole.missing is not None
    lacking = whole.missing & (times_observed.reshape(whole.shape) == 0)
    if lacking.any():
        raise ModelError(
            f"{whole.name}{np.argwhere(lacking)[0].tolist()} is masked, but lies in no slice that "
            "has a ~, so nothing can infer it. Give it a distribution too, or drop it."
        )
    bounds = {}
    for side in ("lower", "upper"):
        limits = [getattr(s.law.support, side) for s in slices if s.inferred is not None]
        is_fixed = all(one is not None and one.known and not one.shape for one in limits)
        if is_fixed and len({float(one.value) for one in limits}) == 1:
            bounds[side] = limits[0]
    return replace(whole, law=FLAT.family.law(**bounds))
