"""Calls of the language's functions. Each runs as written on NumPy arrays and on traced values.

A case is its source text; its free names are the arrays in `VALUES`, and `sl` holds the functions
that NumPy's protocols cannot dispatch.
"""

import re
from types import SimpleNamespace

import numpy as np
import scipy.linalg
import scipy.special

_random = np.random.default_rng(5)
VALUES = {
    "s": np.array(0.7),
    "u": _random.normal(size=3),
    "v": _random.normal(size=4),
    "w": _random.normal(size=4),
    "p": _random.uniform(0.1, 0.9, 4),
    "q": _random.uniform(0.5, 3, 4),
    "long": _random.normal(size=35),
    "A": _random.normal(size=(3, 4)),
    "B": _random.normal(size=(4, 2)),
    "M": _random.normal(size=(3, 3)),
    "N": _random.normal(size=(5, 5)),
    "S": _random.normal(size=(2, 3, 3)),
    "T": _random.normal(size=(2, 3, 4)),
    "k": np.array([2, 0, 1, 2]),
    "flag": np.array([True, False, False, True]),
}


def _segment_sum(values, segments, n):
    result = np.zeros((n, *values.shape[segments.ndim :]))
    np.add.at(result, segments, values)
    return result


REFERENCE = SimpleNamespace(
    array=np.array,
    arange=np.arange,
    eye=np.eye,
    full=np.full,
    ones=np.ones,
    zeros=np.zeros,
    logsumexp=scipy.special.logsumexp,
    softmax=lambda x, axis=-1: scipy.special.softmax(x, axis),
    log_softmax=lambda x, axis=-1: scipy.special.log_softmax(x, axis),
    segment_sum=_segment_sum,
    solve_triangular=lambda a, b, lower=True, trans=0: scipy.linalg.solve_triangular(
        a, b, trans, lower
    ),
)


def _cases(text):
    return [case.strip() for line in text.splitlines() for case in line.split(";") if case.strip()]


SMOOTH = _cases("""
    A + v - s; -A * v / q; q**v; v**2 + v**-3 + q**0.5 + q**-0.5 + q**1.7; 2**v; k**2; 2**k; +v
    v // q + v % q; abs(v); (v < w) & (v >= 0) | ~flag ^ (k == 2); flag + k; divmod(v, q)[1]
    np.where(A > 0, v, s); np.maximum(v, w) + np.minimum(v, 0); np.fabs(v); np.float_power(q, k)
    np.power(v, 3); np.positive(v); np.reciprocal(q); sp.exp10(v); np.logaddexp2(v, w)
    np.deg2rad(v) + np.radians(w); np.rad2deg(v) + np.degrees(w); np.sinc(v); np.sinc(v / 200)
    np.round(v, 1); (100 * v).round(-1); np.round(k); np.round(17 * k, -1); np.fix(3 * v)
    np.clip(A, -0.5, p); v.clip(max=0.1); np.clip(v, 0, None); np.fmax(v, w); np.fmin(v, w)
    np.fmax(np.log(v), w); np.fmin(w, np.log(v)); np.copysign(v, w); np.fmod(5 * v, -q)
    np.heaviside(v, s); np.heaviside(k, s); np.isnan(np.log(v)); np.isinf(1 / k)
    np.isfinite(v / k); np.isclose(v, v * (1 + 8e-6 * k)); np.nan_to_num(np.log(v), nan=2)
    np.nan_to_num(np.log(k), neginf=-3); np.nan_to_num(1 / k); (3 * v).astype(int); k.astype(bool)
    sp.logit(p); sp.logit(sp.expit(v)); sp.log_expit(v); sp.xlogy(k, q); sp.xlog1py(v, q)
    sp.entr(p); sp.rel_entr(p, q); sp.gamma(2 * v); sp.gammasgn(3 * v); sp.betaln(p, q)
    sp.betaln(v, 30 * q); sp.beta(v, q); sp.binom(q + 3, v); sp.binom(k, 1); sp.binom(v, k)
    sp.gammainc(q, p); sp.gammaincc(q, p); sp.betainc(q, s, p); sp.betaincc(q, s, p)
    sp.i0(v) + np.i0(w); sp.i1(v); sp.exprel(v); sp.exprel(v / 50); sp.exprel(s * k)
    sp.boxcox(q, v); sp.boxcox(q, v / 50); sp.boxcox(k, s); sp.boxcox(q, 0); sp.boxcox1p(q, v)
    sp.inv_boxcox(p, v / 2); sp.inv_boxcox(p, v / 30); sp.inv_boxcox(v, 0); sp.psi(q)

    sl.array([[s, 1], [u[0], s * s]]); sl.array([v, w]); sl.array(k, float); np.copy(v) + v.copy()
    sl.zeros((2, v.shape[0])) + v; sl.ones(v.size) * v; sl.full((2, 4), v); sl.eye(3) * u
    sl.eye(3, 4, 1) * A; sl.arange(v.shape[0]) * v; sl.arange(1, 9, 2) * v; np.zeros_like(A) + s
    np.ones_like(k) * v; np.full_like(v, s); np.full_like(v, 2, shape=(2, 4)) * v
    np.linspace(s, 3, 4); np.linspace(u, s, 2, endpoint=False); np.meshgrid(u, v)[0]
    np.meshgrid(u, v, w, indexing="ij")[1]; np.meshgrid(u, v, w)[2]; np.broadcast_to(v, (2, 4))
    v * np.shape(A)[0]; v * np.size(A) * np.size(A, 1); v * np.ndim(A); A.reshape(2, -1)
    np.reshape(T, (4, 6), order="F"); A.ravel(); A.flatten("F"); np.expand_dims(A, (0, -1))
    np.squeeze(A[None, :, None]); A[None, :, None].squeeze(2); np.atleast_1d(s); np.atleast_2d(v)
    np.atleast_3d(v); np.atleast_3d(A); T.T; T.transpose(1, 2, 0); T.swapaxes(0, -1); T.mT
    np.matrix_transpose(T); np.moveaxis(T, 0, -1); np.moveaxis(T, (0, 1), (2, 0))

    np.concatenate([u, v, [1]]); np.concatenate([A, M], -1); np.concatenate([A, k], None)
    np.polyval(A, v); np.stack([v, w, k], 1); np.hstack([s, u]); np.hstack([A, M])
    np.vstack([A, v]); np.dstack([v, w]); np.column_stack([u, A]); np.append(v, s)
    np.block([[M, A], [u, v]]); np.block([s, u]); np.append(A, [v], axis=0); np.insert(v, 0, s)
    np.insert(v, -1, u); np.insert(A, 1, u, axis=1); np.insert(T, 2, s, 2); np.delete(v, 1)
    np.delete(A, [0, -1], 1); np.split(v, 2)[1]; np.split(A, [1, 3], axis=1)[1]
    np.array_split(long, 4)[2]; np.flip(A); np.flip(T, 1); np.fliplr(A); np.flipud(A)
    np.roll(v, 1); np.roll(A, -5); np.roll(T, (1, 2), (0, 2)); np.roll(v, 0); np.repeat(v, 2)
    A.repeat(2, axis=0); np.repeat(v, [1, 0, 2, 3]); np.repeat(s, 3); np.tile(v, 2)
    np.tile(A, (2, 1, 3)); np.pad(v, 1); np.pad(A, ((1, 0), (2, 1)), constant_values=s)
    np.pad(v, (2, 1), constant_values=(1, 2)); np.pad(A, 2, "edge"); np.pad(v, (5, 0), "reflect")
    np.pad(v, 2, mode="wrap"); np.pad(v, 1, "symmetric")

    u[k]; A[:, k]; A[k, k]; np.take(A, [5, -1]); A.take(k, axis=1); np.take(u, flag)
    np.take_along_axis(A, k[None], 0); np.take_along_axis(A, k[:3, None], axis=1)
    sl.segment_sum(v, k, 4); sl.segment_sum(B, k, 3); np.select([v < -1, v < 0], [w, s], p)
    np.argmax(A); A.argmax(0); np.argmin(T, 1, keepdims=True); np.argmax(A, keepdims=True)
    np.argmax(k); np.argmin(np.log(v)); np.argsort(A, 0); np.argsort(k, stable=True)
    long.argsort(); np.sort(v); np.sort(T, 1); np.sort(A, None); np.sort(long)

    A.sum(); np.sum(T, (0, -1), keepdims=True); flag.sum(); np.sum(k, dtype=float); A.mean(1)
    T.var(1, ddof=1); np.std(A); A.max(0); np.amin(T, (1, 2)); np.ptp(A, 1); (A > 1).any(0)
    np.all(A > -1, 1); np.count_nonzero(k); np.nansum(np.log(A), 0); v.prod(); np.prod(T, (0, 2))
    np.prod(v * k); np.prod(A, 1, keepdims=True); np.prod(v[:0]); np.average(A)
    np.average(v, weights=p); np.average(A, 1, p); np.average(A, 0, abs(A), keepdims=True)
    sl.logsumexp(1000 * A); sl.logsumexp(T, 1, keepdims=True); sl.softmax(A); sl.softmax(A, 0)
    sl.log_softmax(A); np.add.reduce(A); np.logaddexp.reduce(A, 1); np.multiply.accumulate(A)

    A.cumsum(); np.cumsum(T, 1); flag.cumsum(); v.cumprod(); np.cumprod(T, -1); np.cumprod(v * k)
    np.diff(v); np.diff(T, 2, axis=1); np.diff(A, prepend=0); np.diff(v, append=u); np.diff(u, 5)
    np.trapezoid(A); np.trapezoid(A, u, axis=0); np.trapezoid(v, dx=s); np.trapezoid(T, A)
    np.convolve(v, u); np.convolve(u, v, "same"); np.convolve(long, v, "same")
    np.convolve(v, u, "valid"); np.polyval(u, A); np.polyval([s, 0, 1], v); np.polyval([s], v)
    np.vander(v); np.vander(v, 3, increasing=True); np.interp(2 * A, np.cumsum(p) - 1, v)
    np.interp(2 * v, [-1, 0, 1], u, left=s, right=9); np.interp(v, [0], [s], left=0)
    np.interp([-1, 0, 0.5, 2, 3], [0, 1, 2], u)

    A @ B; A @ v; u @ A; v @ w; T @ B; S @ T; T @ v; u @ T; A[:, :1] @ B[:1]; np.dot(s, v)
    A.dot(B); np.dot(T, v); np.dot(M, T); np.linalg.multi_dot([M, A, B]); np.inner(A, T)
    np.inner(v, w); np.vdot(A, A); np.vecdot(T, v); np.outer(u, A); np.subtract.outer(u, A)
    np.kron(M, B); np.kron(u, B); np.cross(u, M); np.tensordot(T, A); np.tensordot(u, v, 0)
    np.tensordot(T, S, ([1, 0], [2, 0])); np.einsum("ij,jk", A, B); np.einsum("ij,ij->i", A, A)
    np.einsum("ii", M); np.einsum("bii->ib", S); np.einsum("i,ij,j", u, A, v); np.einsum("ji", A)
    np.einsum("...ij,...jk->...ik", M, T); np.einsum("bij, bjk -> kb", S, T); np.einsum(",i", s, u)
    np.einsum("ij,kj->", A, A); np.einsum("i...,i", T, v[:2]); np.einsum("ij,ij->j", A, v[None])
    np.einsum("ab,bc,cd,da->ac", M, A, A.T, M)

    np.diag(u); np.diag(u, 1); np.diag(k, -2); np.diag(A, 1); T.diagonal(-1, 2, 1); A.diagonal(7)
    np.linalg.diagonal(T); np.linalg.trace(T, offset=1); T.trace(); np.tril(A); np.triu(T, 1)
    np.linalg.cholesky(S @ S.mT + np.eye(3)); np.linalg.cholesky(M @ M.T, upper=True)
    np.linalg.solve(M, u); np.linalg.solve(S, A); np.linalg.solve(S, u); np.linalg.inv(S)
    sl.solve_triangular(M, u); sl.solve_triangular(M, A, lower=False)
    sl.solve_triangular(M, u, lower=True, trans="T"); np.linalg.matrix_power(S, 5)
    np.linalg.matrix_power(M, -2); np.linalg.matrix_power(S, 0); np.linalg.det(S)
    np.linalg.det(np.outer(u, u)); np.linalg.det(N); np.linalg.det(np.stack([N, -N, N[::-1].T]))
    np.linalg.slogdet(S)[0]; np.linalg.slogdet(S)[1]; np.linalg.slogdet(N * 0)[0]
    np.linalg.norm(T); np.linalg.norm(A, axis=1, keepdims=True); np.linalg.norm(v, 1)
    np.linalg.norm(v, np.inf); np.linalg.norm(A, 3, 0); np.linalg.norm(k, 0)
    np.linalg.norm(A, "fro"); np.linalg.norm(A, 1); np.linalg.norm(T, -np.inf, (2, 0))
""")

WITHOUT_GRADIENT = _cases("""
    np.median(A, 0); np.percentile(A, [10, 90], axis=1); np.quantile(v, s); np.nanmax(np.log(A))
    np.nanmin(A, 0); np.nanmean(np.log(A), keepdims=True); np.nanmedian(v); np.nanstd(v, ddof=1)
    np.nanpercentile(v, 30); np.nanquantile(v, 0.3); np.nanvar(A, 1); np.cov(A); np.cov(v, w)
    np.searchsorted([-1, 0, 1], A); np.digitize(v, [0, 1]); np.isin(k, [1, 2]); np.corrcoef(v, w)
    np.linalg.eigh(M)[1]; np.linalg.eigvalsh(S); np.linalg.matrix_rank(A); np.linalg.pinv(A)
    np.linalg.qr(B)[0]; np.linalg.svd(A, full_matrices=False)[2]; np.linalg.svdvals(A)
    np.linalg.norm(A, 2); np.linalg.norm(A, "nuc")
""")

ON_DATA = _cases("""
    np.unique(k); np.unique(k, return_counts=True)[1]; np.bincount(k, v, 5); np.nonzero(A > 0)[1]
    np.flatnonzero(k); np.argwhere(A > 0); np.intersect1d(k, [1, 2]); np.setdiff1d(k, [1])
    np.union1d(k, [7]); A[A > 0]; v[flag]; np.repeat(v, k); v[: k[0]]; sl.arange(s, 3)
""")


def as_function(case, sl):
    """The case as a function, and the names of the arrays that it takes."""
    names = [name for name in VALUES if re.search(rf"(?<![\w.\"]){name}\b(?!=)", case)]
    return eval(
        f"lambda {', '.join(names)}: {case}", {"np": np, "sp": scipy.special, "sl": sl}
    ), names
