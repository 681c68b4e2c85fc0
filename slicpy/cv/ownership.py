"""Which cluster each row and each group belongs to."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from slicpy.arrays.axes import Shape, levels_of
from slicpy.model.expr import PER_LEVEL, REFERENCE, Expr
from slicpy.passes.labels import Contrasts
from slicpy.prediction.steps import arrays_in, operands
from slicpy.prediction.survey import Lookup, Run, Survey

UNUSED, SHARED = -1, -2
Owners = dict[Run, np.ndarray]
"""For each element of a run, the number of the one cluster that uses it, UNUSED or SHARED."""


def fitted_lookups(survey: Survey) -> dict[Expr, list[Lookup]]:
    """The indices on which the fitted model's density depends."""
    found: dict[Expr, list[Lookup]] = {}
    labeller = survey.fitted.labeller
    for expr, step in survey.steps.items():
        for axis, index in step.indexed if expr in survey.feeding else ():
            levels, positions = levels_of(axis), next(arrays_in(index))
            if levels and positions.known:
                whole = levels.whole.tag if isinstance(levels, Contrasts) else levels
                positions = labeller.positions(index, whole)
            found.setdefault(expr, []).append(survey.lookup(axis, index.shape, positions, step))
    return found


def index_sources(survey: Survey, expr: Expr) -> set[str]:
    """The bound names from which the labels of a lookup's index are made."""
    found, seen, stack = set(), set(), list(expr.inputs[1:])
    while stack:
        node = stack.pop()
        if node in seen:
            continue
        seen.add(node)
        if node.op is not REFERENCE:
            stack += node.inputs[:1] if node.op is PER_LEVEL else operands(node)
        elif (value := survey.definition(node.attrs[0])) is not None:
            stack.append(value)
        elif node.attrs[0] in survey.program.values:
            found.add(node.attrs[0])
    return found


def owners(known: Owners, lengths: Mapping[Run, int], lookups: Sequence[Lookup]) -> Owners:
    """Pass ownership from the `known` runs, through the indices, to the runs of `lengths`."""
    lookups = [one for one in lookups if one.target in lengths and one.target not in known]
    found = known | {one.target: np.full(lengths[one.target], UNUSED) for one in lookups}  # type: ignore[index]
    for _ in range(len(lookups) + 1):
        before = dict(found)
        for target, axes, positions, _ in lookups:
            assert target is not None
            if positions is None:
                found[target] = np.full(lengths[target], SHARED)
            else:
                users = element_owners(found, [(run, 0) for run in axes], positions.shape)
                found[target] = _merged(found[target], positions.ravel(), users.ravel())
        if all(np.array_equal(found[run], before[run]) for run in found):
            break
    return found  # type: ignore[return-value]


def _merged(owner: np.ndarray, positions: np.ndarray, users: np.ndarray) -> np.ndarray:
    counts = (users != UNUSED) & (positions >= 0)
    positions, users = positions[counts], users[counts]
    merged = owner.copy()
    merged[positions] = users
    merged[positions[merged[positions] != users]] = SHARED
    return np.where((owner == UNUSED) | (owner == merged), merged, SHARED)


def element_owners(
    found: Mapping[Run | None, np.ndarray] | Owners,
    places: Iterable[tuple[Run | None, int]],
    shape: Shape,
) -> np.ndarray:
    """The owner of each element of an array, given each axis's run and its first position."""
    result = np.full((1,) * len(shape), SHARED)
    for axis, ((run, start), length) in enumerate(zip(places, shape)):
        if run in found:
            own = found[run][start : start + length]  # type: ignore[index]
            own = own.reshape(-1, *[1] * (len(shape) - axis - 1))
            # No row reads an element whose two axes belong to different clusters.
            agreed = np.where((own == SHARED) | (own == result), result, UNUSED)
            result = np.where(result == SHARED, own, agreed)
    return np.broadcast_to(result, shape)
