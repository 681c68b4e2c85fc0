"""R-hat and effective sample sizes of many elements at once.

These are the definitions of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), and they give
ArviZ's numbers. ArviZ takes one element at a time, which would make a summary slower than its fit.
Arrays here have the shape (elements, chains, draws).
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

BLOM_OFFSET = 3 / 8


def by_ranks(draws: np.ndarray, sd: np.ndarray, tails: np.ndarray) -> list[np.ndarray]:
    """The mean's standard error, the bulk and tail sample sizes, and R-hat.

    Args:
        tails: Each element's low and high quantile, of shape (2, elements).
    """
    half = draws.shape[2] // 2
    split = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)
    scores, medians = _normal_scores(split)
    folded, _ = _normal_scores(np.abs(split - medians[:, None, None]))
    tail_sizes = [_sample_size((split <= tail[:, None, None]).astype(float)) for tail in tails]
    return [
        sd / np.sqrt(_sample_size(split)),
        _sample_size(scores),
        np.minimum(*tail_sizes),
        np.fmax(_rhat(scores), _rhat(folded)),
    ]


def _normal_scores(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The normal quantile of each draw's rank, with ties averaged; and each element's median."""
    pooled = draws.reshape(len(draws), -1)
    count, order = pooled.shape[1], pooled.argsort()
    order += count * np.arange(len(pooled))[:, None]
    ordered = pooled.take(order)
    is_first = np.ones(pooled.shape, bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(is_first)
    lengths = np.diff(starts, append=pooled.size)
    ranks = np.arange(2 * count - 1) / 2 + 1  # A run of ties has a whole or a half rank.
    quantiles = ndtri((ranks - BLOM_OFFSET) / (count - 2 * BLOM_OFFSET + 1))
    scores = np.empty(pooled.size)
    scores[order.ravel()] = quantiles[2 * (starts % count) + lengths - 1].repeat(lengths)
    medians = (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2
    return scores.reshape(draws.shape), medians


def _rhat(draws: np.ndarray) -> np.ndarray:
    between, within = draws.mean(2).var(1, ddof=1), draws.var(2, ddof=1).mean(1)
    return np.sqrt(between / within + 1 - 1 / draws.shape[2])


def _sample_size(draws: np.ndarray) -> np.ndarray:
    """Sums pairs of autocorrelations while they stay positive, and keeps them falling (Geyer)."""
    _, chains, length = draws.shape
    means = draws.mean(2)
    spectra = np.fft.rfft(draws - means[..., None], 2 * length)
    power = (spectra.real**2 + spectra.imag**2).mean(1)
    covariances = np.fft.irfft(power)[:, :length] / length
    within = covariances[:, :1] * length / (length - 1)
    total = covariances[:, :1] + means.var(1, ddof=1, keepdims=True)
    correlations = 1 - (within - covariances) / total
    correlations[:, 0] = 1

    count = max((length - 1) // 2, 1)
    evens = correlations[:, : 2 * count : 2]
    pairs = evens + correlations[:, 1 : 2 * count : 2]
    is_summed = np.logical_and.accumulate(pairs > 0, axis=1)
    is_summed[:, -1] = False
    last = np.arange(len(draws)), is_summed.sum(1)
    rest = np.where((evens[last] > 0) | (pairs[last] >= 0), evens[last], 0)
    time = 2 * np.minimum.accumulate(pairs, axis=1).sum(1, where=is_summed) - 1 + rest
    size = chains * length
    return np.where(total[:, 0] == 0, size, size / np.maximum(time, 1 / np.log10(size)))
