"""Lays the rows out so that each vector lane works on one cluster."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np

from slicpy.glmm.design import Design, Membership, counted_within
from slicpy.glmm.threads import spread
from slicpy.native.builder import LANES

_ROWS_A_CHUNK = 32_768
_ALIGNMENT = 64


def aligned(*shape: int) -> np.ndarray:
    """An empty array that starts on a cache line."""
    size = math.prod(shape)
    memory = np.empty(size + _ALIGNMENT // 8)
    first = -memory.ctypes.data % _ALIGNMENT // 8
    return memory[first : first + size].reshape(shape)


def _identity(column: np.ndarray) -> tuple:
    """The same for two views of the same numbers."""
    return column.ctypes.data, column.strides, column.dtype


class Blocks:
    """Clusters of like size side by side, `LANES` to a block, each padded to its block's longest.

    The data are planes of slots: 1 where a slot holds a row, z, x, the offset, and the likelihood's
    columns. Block b has the slots `bounds[b]:bounds[b + 1]`, lanes varying fastest. A row of
    `planes` has a plane's address, and 0 if it is constant and so holds only one block, else 1.
    """

    def __init__(self, design: Design, membership: Membership) -> None:
        self.clusters = design.clusters
        self.count = -(-design.clusters // LANES)
        self._order = np.argsort(-membership.sizes, kind="stable")
        padding = np.arange(self.clusters, self.count * LANES)
        self._lanes = np.append(self._order, padding).reshape(-1, LANES)
        sizes, starts = np.zeros((2, self.count, LANES), np.int64)
        sizes.reshape(-1)[: self.clusters] = membership.sizes[self._order]
        starts.reshape(-1)[: self.clusters] = membership.starts[self._order]
        lengths = np.maximum(sizes[:, 0], 1)
        self.bounds = np.concatenate([[0], np.cumsum(lengths * LANES)])
        cuts = np.searchsorted(self.bounds, np.arange(0, self.bounds[-1], _ROWS_A_CHUNK))
        self.chunks = [np.arange(a, b) for a, b in pairwise([*cuts, self.count]) if a < b]
        columns = [*design.varying, *design.fixed, design.offset, *design.likelihood.columns]
        distinct = {_identity(column): column for column in columns if column.strides[0]}
        self._stored = aligned(1 + len(distinct), int(self.bounds[-1]))
        self._constants = aligned(len(columns), int(self.bounds[1]))
        planes = dict(zip(distinct, self._stored[1:]))
        table = [(self._stored.ctypes.data, 1)]
        for column, constant in zip(columns, self._constants):
            if column.strides[0]:
                table.append((planes[_identity(column)].ctypes.data, 1))
            else:
                constant[:] = column[0]
                table.append((constant.ctypes.data, 0))
        self.planes = np.array(table, np.int64)

        def fill(blocks: np.ndarray) -> None:
            within = counted_within(lengths[blocks])[:, None]
            live = within < np.repeat(sizes[blocks], lengths[blocks], axis=0)
            positions = (np.repeat(starts[blocks], lengths[blocks], axis=0) + within) * live
            rows = membership.rows_at(positions.ravel())
            stored = self._stored[:, self.bounds[blocks[0]] : self.bounds[blocks[-1] + 1]]
            stored[0] = live.ravel()
            for plane, column in zip(stored[1:], distinct.values()):
                if column.dtype == plane.dtype and column.flags.c_contiguous:
                    column.take(rows, out=plane, mode="clip")  # Other modes go through a buffer.
                else:
                    plane[:] = column[rows]

        spread(fill, self.chunks)

    def longest(self, blocks: np.ndarray) -> int:
        """The most slots in one of these blocks, whose numbers increase."""
        return int(self.bounds[blocks[0] + 1] - self.bounds[blocks[0]])

    def holding(self, is_wanted: np.ndarray) -> np.ndarray:
        """The numbers of the blocks that hold these clusters."""
        return np.unique(np.flatnonzero(is_wanted[self._order]) // LANES)

    def by_cluster(self, lanes: np.ndarray, blocks: np.ndarray | None = None) -> np.ndarray:
        """From the shape (all blocks, k, LANES) to (clusters, k), with zeros outside `blocks`."""
        chosen = slice(None) if blocks is None else blocks
        values = np.zeros((self.count * LANES, lanes.shape[1]))
        values[self._lanes[chosen]] = lanes[chosen].transpose(0, 2, 1)
        return values[: self.clusters]
