"""A fit as a table of statistics, in bounded memory however large a quantity is."""

from __future__ import annotations

import itertools
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from slicpy import nuts
from slicpy.inference import diagnostics, memory

if TYPE_CHECKING:
    from slicpy.inference.fit import Fit

ESTIMATES = ["mean", "sd", "q5", "q50", "q95"]
DIAGNOSTICS = ["mcse_mean", "ess_bulk", "ess_tail", "r_hat"]
PROBABILITIES = np.array([0.05, 0.5, 0.95])
MOST_RANKED = 10_000  # elements of a quantity; more get the sampler's quicker diagnostics
BLOCK_NUMBERS = 1 << 17  # that are summarised at once
HELD_NUMBERS = 1 << 25  # of a quantity that are in memory at once
SPILLED_NUMBERS = 1 << 30  # that are in a temporary file at once


def element_names(fit: Fit, name: str) -> list[str]:
    axes = [labels or range(n) for labels, n in zip(fit.labels(name), fit.array(name).shape)]
    if not axes:
        return [name]
    return [f"{name}[{', '.join(map(str, index))}]" for index in itertools.product(*axes)]


def summary(fit: Fit, names: list[str], diagnose: bool = True) -> pd.DataFrame:
    columns = ESTIMATES + DIAGNOSTICS * diagnose
    index = [element for name in names for element in element_names(fit, name)]
    table, done = np.empty((len(index), len(columns))), 0
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)
        for name in names:
            by_ranks = fit.array(name).size <= MOST_RANKED
            for block in _blocks(fit, name):
                draws = np.ascontiguousarray(block, float).reshape(fit.chains, fit.draws, -1)
                rows = table[done : done + block.shape[1]]
                rows[:, :5] = _estimates(draws)
                if diagnose:
                    rows[:, 5:] = _diagnostics(draws, rows, by_ranks)
                done += block.shape[1]
    return pd.DataFrame(table, index=index, columns=columns, copy=False)


def _blocks(fit: Fit, name: str) -> Iterator[np.ndarray]:
    """All the draws of a few elements after another, each of shape (draws, elements)."""
    count, size = fit.quantities.count, fit.array(name).size
    width = max(BLOCK_NUMBERS // count, 1)
    if name in fit.quantities.stored or count * size <= HELD_NUMBERS:
        whole = fit.draws_of(name).reshape(count, size)
        yield from (whole[:, start : start + width] for start in range(0, size, width))
        return
    # Draws are made one whole draw after another, so they are turned round by way of a file.
    # That folder may itself be in memory.
    room = min(shutil.disk_usage(tempfile.gettempdir()).free, memory.available()) // 2
    span = max(min(room // 8, SPILLED_NUMBERS) // count, 1)
    for start in range(0, size, span):
        yield from _through_file(fit, name, range(size)[start : start + span], width)


def _through_file(fit: Fit, name: str, elements: range, width: int) -> Iterator[np.ndarray]:
    count, starts = fit.quantities.count, range(0, len(elements), width)
    with tempfile.TemporaryFile(prefix="slicpy-") as file:
        done = 0
        for batch in _batches(fit, name, elements):
            for start in starts:
                block = np.ascontiguousarray(batch[:, start : start + width])
                file.seek(8 * (start * count + done * block.shape[1]))
                file.write(block.data)
            done += len(batch)
        file.seek(0)
        for start in starts:
            content = file.read(8 * count * min(width, len(elements) - start))
            yield np.frombuffer(content).reshape(count, -1)


def _batches(fit: Fit, name: str, elements: range) -> Iterator[np.ndarray]:
    """Some elements' draws, in runs that are long enough to be worth a write each."""
    batch, filled = np.empty((max(HELD_NUMBERS // len(elements), 1), len(elements))), 0
    for chunk in fit.chunks(name):
        for draw in chunk.reshape(len(chunk), -1):
            if filled == len(batch):
                yield batch
                filled = 0
            batch[filled] = draw[elements.start : elements.stop]
            filled += 1
    yield batch[:filled]


def _estimates(draws: np.ndarray) -> np.ndarray:
    pooled = draws.reshape(-1, draws.shape[2])
    return np.column_stack([pooled.mean(0), pooled.std(0, ddof=1), _quantiles(pooled)])


def _diagnostics(draws: np.ndarray, estimates: np.ndarray, by_ranks: bool) -> np.ndarray:
    chains, count, size = draws.shape
    table = np.full((size, len(DIAGNOSTICS)), np.nan)
    varies = (estimates[:, 1] > 0) & (draws != draws[:1, :1]).any((0, 1))
    if count >= 4 and varies.any():
        kept = draws if varies.all() else draws[..., varies]
        found = (_ranked if by_ranks else _screened)(kept, estimates[varies])
        table[varies] = np.transpose(found)
    if chains == 1:
        table[:, -1] = np.nan
    return table


def _quantiles(draws: np.ndarray) -> np.ndarray:
    """As `np.quantile` gives them; a vectorised sort is much quicker than its selection."""
    ordered = draws.T.copy()
    ordered.sort()
    places = PROBABILITIES * (len(draws) - 1)
    low, high = ordered[:, np.floor(places).astype(int)], ordered[:, np.ceil(places).astype(int)]
    between = np.where(low == high, low, low + places % 1 * (high - low))
    return np.where(np.isnan(ordered[:, -1:]), np.nan, between)


def _ranked(draws: np.ndarray, table: np.ndarray) -> list[np.ndarray]:
    by_element = np.ascontiguousarray(draws.transpose(2, 0, 1))
    return diagnostics.by_ranks(by_element, table[:, 1], table[:, [2, 4]].T)


def _screened(draws: np.ndarray, table: np.ndarray) -> list[np.ndarray]:
    rhat, ess = nuts.screen(draws)
    tails = [nuts.screen(draws <= table[:, column])[1] for column in (2, 4)]
    return [table[:, 1] / np.sqrt(ess), ess, np.fmin(*tails), rhat]
