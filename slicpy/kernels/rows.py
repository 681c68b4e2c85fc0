"""Cuts the rows of a vector loop into stretches, and may put them in another order.

Within a stretch, every vector has the same idle lanes, so masks are applied once after it. Rows
can also be arranged so that, within a stretch, each lane stays in one group of a known index.
Gathers and scatter-adds by that index then happen once a stretch and not once a row.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from slicpy.kernels.costs import GATHER, SCATTER
from slicpy.kernels.schedule import Nest
from slicpy.kernels.terms import KNOWN, LOAD, Access, Term
from slicpy.native.builder import LANES

LONGEST_STRETCH = 512  # in vectors
_STRETCH_COST = 0.6  # for each of its lanes


@dataclass
class Rows:
    """`stretches` has a row for each: its first position, its length, and its busy lanes.

    `order` gives the row at each position, if they are rearranged; an idle lane repeats a row.
    `keys` are the indices that stay the same along a stretch.
    """

    stretches: np.ndarray
    order: np.ndarray | None = None
    keys: list[Term] = field(default_factory=list)


def in_order(length: int) -> Rows:
    whole, longest = length - length % LANES, LONGEST_STRETCH * LANES
    stretches = [(start, min(longest, whole - start), LANES) for start in range(0, whole, longest)]
    if whole < length:
        stretches.append((whole, LANES, length - whole))
    return Rows(np.array(stretches))


def by_group(groups: np.ndarray, keys: list[Term]) -> Rows:
    """Deal each group's rows into runs whose lengths are powers of two, a run to a lane."""
    sorted_rows = np.argsort(groups.astype(np.min_scalar_type(groups.max())), kind="stable")
    left = np.bincount(groups)
    ends = np.cumsum(left)
    positions, lengths = [], []
    for run in LONGEST_STRETCH >> np.arange(LONGEST_STRETCH.bit_length()):
        owners = np.repeat(np.arange(len(left)), left // run)
        owners = owners[: len(owners) - len(owners) % LANES]
        turn = np.arange(len(owners)) - np.searchsorted(owners, owners)
        starts = (ends - left)[owners] + turn * run
        positions.append((starts.reshape(-1, 1, LANES) + np.arange(run)[:, None]).ravel())
        lengths += [run * LANES] * (len(owners) // LANES)
        left = left - run * np.bincount(owners, minlength=len(left))
    busy = [LANES] * len(lengths)
    if left.any():
        last = np.concatenate([np.arange(ends[g] - left[g], ends[g]) for g in np.flatnonzero(left)])
        positions.append(np.resize(last, LANES))
        lengths.append(LANES)
        busy.append(len(last))
    stretches = np.column_stack([np.cumsum(lengths) - lengths, lengths, busy])
    return Rows(stretches, sorted_rows[np.concatenate(positions)], keys)


def choose_keys(nest: Nest, terms: list[Term]) -> tuple[list[Term], np.ndarray]:
    """The indices by which grouping rows pays, and the number of each row's group."""
    loads = [(term.source, GATHER) for term in terms if term.op is LOAD]
    stores = [(write.target, SCATTER) for write in nest.writes if isinstance(write.target, Access)]
    savings: dict[Term, float] = {}
    penalty = 0.0
    for access, cost in loads + stores:
        if any(dim == nest.inner for dim, _ in access.strides):
            penalty += cost
        for index in access.indices:
            if index.op is KNOWN and index.dims == {nest.inner}:
                savings[index] = savings.get(index, 0.0) + cost

    keys: list[Term] = []
    groups, best = np.zeros(nest.inner.length, int), 0.0
    for index in sorted(savings, key=lambda index: -savings[index]):
        finer = _refined(groups, index.source)
        share = np.bitwise_count(np.bincount(finer)).sum() / len(finer)  # of runs among rows
        saved = sum(savings[key] for key in (*keys, index))
        gain = saved * (1 - share) - _STRETCH_COST * share
        # The first choice ignores the data, so that new data seldom need new code.
        if gain > best if keys else saved > penalty:
            keys, groups, best = [*keys, index], finer, gain
    return keys, groups


def _refined(groups: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Numbers from 0 for the pairs that occur."""
    pairs = groups * (index.max() + 1) + index
    if pairs.max() > 8 * len(pairs):
        return np.unique(pairs, return_inverse=True)[1]
    return (np.cumsum(np.bincount(pairs) > 0) - 1)[pairs]
