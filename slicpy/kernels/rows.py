"""Cuts the rows of a vector loop into strips, and may put them in another order.

A strip fits in the nearest cache. All its vectors have the same idle lanes, so a sum is masked
once, after it. Rows can also be arranged in stretches, along which each lane stays in one group
of some known columns. What depends on those alone, such as a gather, a scatter-add or a special
function of a count, then happens once a stretch and not once a row.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from slicpy.kernels.costs import GATHER, SCATTER
from slicpy.kernels.schedule import Nest
from slicpy.kernels.terms import LOAD, Access, Term

LONGEST_STRIP = 512  # vectors
_STRETCH_COST = 1.5  # for each of its lanes
_RUNS_A_GROUP = 1.3
_WORTH_GROUPING = 4.0  # the cost of a special function


@dataclass
class Rows:
    """Each row of `strips` has a first and an end position, and the number of busy lanes.

    If rows are rearranged, `order` gives the row at each position; an idle lane repeats a row.
    Each row of `stretches` then has a first and an end position and each key's value by lane,
    and a strip also says where its stretches start and end in that array.
    """

    strips: np.ndarray
    order: np.ndarray | None = None
    keys: list[Term] = field(default_factory=list)
    stretches: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), int))


def arranged(nest: Nest, keys: list[Term], groups: np.ndarray, lanes: int, vectors: int) -> Rows:
    rows = nest.rows
    if not keys:
        plan = in_order(nest.inner.length if rows is None else len(rows), lanes, vectors)
        plan.order = None if rows is None else np.resize(rows, plan.strips[-1, 1])
        return plan
    plan = by_group(groups, lanes, vectors)
    assert plan.order is not None
    plan.keys, plan.order = keys, plan.order if rows is None else rows[plan.order]
    firsts = plan.order[plan.stretches[:, :1] + np.arange(lanes)]
    plan.stretches = np.hstack([plan.stretches, *(_bits(key.source[firsts]) for key in keys)])
    plan.strips[:, 3:] *= plan.stretches.shape[1]
    return plan


def in_order(length: int, lanes: int, vectors: int) -> Rows:
    """Strips of this many vectors."""
    whole, longest = length - length % lanes, vectors * lanes
    strips = [(start, min(start + longest, whole), lanes) for start in range(0, whole, longest)]
    if whole < length:
        strips.append((whole, whole + lanes, length - whole))
    return Rows(np.array(strips))


def by_group(groups: np.ndarray, lanes: int, vectors: int) -> Rows:
    """Strips of about this many vectors, and under twice as many."""
    firsts, runs, busy = _dealt(np.bincount(groups), lanes, vectors)
    ends = np.cumsum(runs)
    sorted_rows = np.argsort(groups.astype(np.min_scalar_type(groups.max())), kind="stable")
    order = sorted_rows[(np.repeat(firsts, runs, axis=0) + _counting_within(runs)[:, None]).ravel()]
    bounds = np.column_stack([ends - runs, ends]) * lanes

    opens_strip = np.diff((ends - runs) // vectors, prepend=-1) > 0
    opens_strip[-1] |= busy < lanes
    opening = np.flatnonzero(opens_strip)
    closing = np.append(opening[1:], len(runs))
    strips = np.column_stack(
        [bounds[opening, 0], bounds[closing - 1, 1], opening, opening, closing]
    )
    strips[:, 2], strips[-1, 2] = lanes, busy
    return Rows(strips, order, stretches=bounds)


def _bits(values: np.ndarray) -> np.ndarray:
    return values.view(np.int64) if values.dtype == float else values.astype(np.int64)


def _dealt(counts: np.ndarray, lanes: int, longest: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Deal runs of sorted rows to the lanes, so that all runs of a stretch are equally long.

    Gives each stretch's first rows, its length, and the busy lanes of the last one.
    """
    pieces = -(-counts // longest)
    skipped = _counting_within(pieces) * longest
    starts = np.repeat(np.cumsum(counts) - counts, pieces) + skipped
    left = np.minimum(np.repeat(counts, pieces) - skipped, longest)
    firsts, runs = [], []
    while left.sum() >= lanes:
        order = np.argsort(-left, kind="stable")[: np.count_nonzero(left)]
        starts, left = starts[order], left[order]
        if len(left) < lanes:
            half = left[0] // 2
            left[0] -= half
            starts, left = np.append(starts, starts[0] + left[0]), np.append(left, half)
            continue
        dealt = len(left) - len(left) % lanes
        firsts.append(starts[:dealt].reshape(-1, lanes).copy())
        runs.append(left[lanes - 1 : dealt : lanes].copy())
        starts[:dealt] += np.repeat(runs[-1], lanes)
        left[:dealt] -= np.repeat(runs[-1], lanes)
    if left.any():
        firsts.append(np.resize(np.repeat(starts, left) + _counting_within(left), (1, lanes)))
        runs.append(np.ones(1, int))
    return np.concatenate(firsts), np.concatenate(runs), int(left.sum()) or lanes


def _counting_within(counts: np.ndarray) -> np.ndarray:
    """[0, 1, 2, 0, 1] for counts of [3, 2]."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def choose_keys(nest: Nest, terms: list[Term]) -> tuple[list[Term], np.ndarray]:
    """The known columns by which grouping rows pays, and the number of each row's group."""
    loads = [(term.source, GATHER) for term in terms if term.op is LOAD]
    stores = [(write.target, SCATTER) for write in nest.writes if isinstance(write.target, Access)]
    savings: dict[Term, float] = defaultdict(float)
    penalty = 0.0
    for access, cost in loads + stores:
        penalty += cost * (nest.rows is None and nest.inner in dict(access.strides))
        for index in access.indices:
            if nest.is_column(index):
                savings[index] += cost
    indices = set(savings)
    for column, cost in _work_on_single_columns(nest, terms).items():
        if column in indices or (cost > _WORTH_GROUPING and _are_counts(column.source)):
            savings[column] += cost

    keys: list[Term] = []
    rows = slice(None) if nest.rows is None else nest.rows
    groups, best = np.zeros(1, int), 0.0
    for column in sorted(savings, key=lambda column: -savings[column]):
        finer = _refined(groups, column.source[rows].astype(int))
        share = _RUNS_A_GROUP * (finer.max() + 1) / len(finer)  # of runs among rows
        saved = sum(savings[key] for key in (*keys, column))
        gain = saved * (1 - share) - _STRETCH_COST * share
        # The first choice ignores how rows are spread, so that new data seldom need new code.
        if gain > best if keys else saved > penalty:
            keys, groups, best = [*keys, column], finer, gain
    return keys, groups


def _work_on_single_columns(nest: Nest, terms: list[Term]) -> dict[Term, float]:
    """The cost of the terms that vary with one column alone, such as gammaln(count + shape)."""
    sources: dict[Term, Term | None] = {}
    work: dict[Term, float] = defaultdict(float)
    for term in terms:
        found = {sources[arg] for arg in nest.varying(term.args) if nest.inner in arg.dims}
        is_strided = term.op is LOAD and nest.inner in dict(term.source.strides)
        source = found.pop() if len(found) == 1 and not is_strided else None
        sources[term] = term if nest.is_column(term) else source
        if source and term.op is not LOAD:
            work[source] += term.own_cost
    return work


def _are_counts(values: np.ndarray) -> bool:
    return bool(((values >= 0) & (values < 2**31) & (values == np.floor(values))).all())


def _refined(groups: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Numbers from 0 for the pairs that occur."""
    pairs = groups * (index.max() + 1) + index
    if pairs.max() > 8 * len(pairs):
        return np.unique(pairs, return_inverse=True)[1]
    return (np.cumsum(np.bincount(pairs) > 0) - 1)[pairs]
