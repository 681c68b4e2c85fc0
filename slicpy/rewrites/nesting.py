"""Finds intercepts whose groups lie within one another's, such as classes in schools."""

from __future__ import annotations

import numpy as np

from slicpy.arrays import Array, movement, variables_in
from slicpy.arrays import arithmetic as ops
from slicpy.rewrites.effects import Effect, Readers


def _sum_joined(effect: Effect, readers: Readers) -> tuple[Array, np.ndarray]:
    """The last sum that an effect is added into whole, and the group of each of its elements."""
    node, groups = effect.natural, np.arange(effect.groups).reshape(effect.site.shape)
    while len(readers[node]) == 1:
        [reader] = readers[node]
        if reader.op is movement.TAKE and reader.inputs[1].known:
            groups = np.take(groups, reader.inputs[1].value, reader.attrs[0])
        elif reader.op is movement.RESHAPE:
            groups = groups.reshape(reader.shape)
        elif reader.op is ops.add or reader.op is movement.BROADCAST:
            groups = np.broadcast_to(groups, reader.shape)
        else:
            break
        node = reader
    return node, groups.ravel()


def _is_intercept(effect: Effect, everyone: list[Effect]) -> bool:
    read = set(variables_in([effect.location, effect.factor]))
    return effect.is_scalar and not any(other.natural in read for other in everyone)


def enclosing(
    inner: Effect, candidates: list[Effect], everyone: list[Effect], readers: Readers
) -> tuple[Effect, np.ndarray] | None:
    """The finest of the candidates that `inner` is nested in, and each inner group's outer one."""
    if not _is_intercept(inner, everyone):
        return None
    predictor, groups = _sum_joined(inner, readers)
    for outer in sorted(candidates, key=lambda effect: -effect.groups):
        if _is_intercept(outer, everyone):
            node, outer_groups = _sum_joined(outer, readers)
            if node is predictor:
                within = np.zeros(inner.groups, int)
                within[groups] = outer_groups
                if np.array_equal(within[groups], outer_groups):
                    return outer, within
    return None
