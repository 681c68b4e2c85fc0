"""An axis keeps its tag wherever it keeps its meaning."""

from types import SimpleNamespace

import numpy as np
import pytest

from slicpy.arrays import FUNCTIONS, data, gradient, size, variable
from slicpy.arrays.axes import Axis, Levels, tag_of
from slicpy.arrays.opaque import opaque_call
from slicpy.arrays.scan import scan
from slicpy.errors import ModelError

# Rows are tagged r and groups g; a dot is an axis without a tag.
CASES = """
    x + 1 | r;  np.zeros(x.shape) + x | r;  X * b | rg;  x[:, None] | r.;  x[None] | .r;  X.T | gr
    x[:] | r;  x[...] | r;  x[0:] | .;  x[:99] | .;  x[::-1] | .;  X[:, 0] | r;  X[:, 1:] | r.
    b[k] | r;  X[:, k] | rr;  X[[0]] | .g;  X[sl.arange(n), k] | r;  np.take(X, 0, 1) | r
    x.reshape(-1, 1) | r.;  x.reshape(1, -1) | .r;  X.reshape(n, 1, 3) | r.g;  x.ravel() | r
    X.reshape(-1, 3, 1) | rg.;  x[:, None].ravel() | r;  np.squeeze(x[:, None], 1) | r
    np.expand_dims(x, 0) | .r;  np.atleast_2d(x) | .r;  np.broadcast_to(x, (2, *x.shape)) | .r
    X @ b | r;  x @ X | g;  X @ X.T | rr;  X.dot(b) | r;  np.outer(x, b) | rg;  np.inner(X, X) | rr
    np.einsum("ij,j", X, b) | r;  np.einsum("ij,ij->i", X, X) | r;  np.tensordot(X, b, 1) | r
    np.subtract.outer(x, b) | rg;  np.stack([x, 1], 1) | r.;  np.column_stack([x, X]) | r.
    np.vstack([x, x]) | .r;  np.concatenate([x, x]) | .;  np.concatenate([x, b])[: x.size] | .
    sl.arange(n) | r;  sl.arange(0, n) | r;  sl.arange(1, n + 1) | .;  sl.zeros((n, 2)) | r.
    sl.ones(n) | r;  sl.eye(n) | rr;  sl.full(n, 2) | r;  np.zeros_like(X) | rg
    np.linspace(b[0], 1, n) | r;  np.repeat(b[0], n) | r;  np.tile(b, (n, 1)) | rg
    np.repeat(X, 2, 1) | r.;  X.sum(1) | r;  X.mean(0, keepdims=True) | .g;  X.prod(1) | r
    X.std(1) | r;  X.argmax(1) | r;  np.median(X, 1) | r;  np.quantile(X, [0, 1], 0) | .g
    sl.softmax(X) | rg;  sl.logsumexp(X, 1) | r;  np.linalg.norm(X, axis=1) | r
    X.cumsum(1) | rg;  X.cumprod(1) | rg;  np.diff(X) | r.;  np.diff(X, prepend=0) | rg
    np.sort(X) | r.;  X.argsort() | r.;  np.flip(X, 1) | r.;  np.roll(X, 1, 1) | r.
    np.pad(X, ((0, 0), (1, 0))) | r.;  np.take_along_axis(X, k[:, None], 1) | r.
    np.diag(b) | gg;  np.diag(G) | g;  np.tril(X) | rg;  np.linalg.cholesky(G) | gg
    np.linalg.inv(G) | gg;  np.linalg.solve(G, b) | g;  sl.solve_triangular(G, X.T) | gr
    np.interp(x, b, b) | r;  np.polyval(b, x) | r;  np.vander(x, 2) | r.;  np.digitize(x, [0]) | r
    np.searchsorted([0], x) | r;  np.isin(k, [0]) | r;  np.select([x > 0], [1]) | r
    sl.segment_sum(x, k, np.shape(b)[0]) | g;  np.meshgrid(b, x)[0] | rg
    scan(lambda c, now: ([c[0] + now[0]], c), [0 * b[0]], [X])[1][0] | rg
    opaque_call(np.cumsum, None, [X, 1], {}, lambda a: [np.ones(X.shape)]) | rg
    gradient(b[k] * x, [b])[0] | g
"""


@pytest.mark.parametrize("rows", [1, 3, 5])
@pytest.mark.parametrize(
    "case", [c.strip() for c in CASES.replace("\n", ";").split(";") if c.strip()]
)
def test_tags(case, rows):
    source, expected = case.split(" | ")
    r, g = Axis(rows, "r"), Axis(3, "g")
    shapes = {"x": (r,), "b": (g,), "X": (r, g), "G": (g, g)}
    names = {name: variable(name, shape) for name, shape in shapes.items()}
    names |= {"k": data(np.zeros(rows, int), "k", (r,)), "n": size(r), "np": np, "scan": scan}
    names |= {"sl": SimpleNamespace(**{name: f.lower for name, f in FUNCTIONS.items()})}
    result = eval(source, names | {"opaque_call": opaque_call, "gradient": gradient})
    assert "".join(tag_of(length) or "." for length in result.shape) == expected


@pytest.mark.parametrize(
    "product",
    [
        np.matmul,
        np.inner,
        lambda a, b: np.vstack([a, b]),
        lambda a, b: np.average(a, weights=b),
        lambda a, b: np.linalg.solve(np.diag(a), b),
    ],
)
def test_different_labels_are_not_paired_by_position(product):
    a, b = (variable(n, (Axis(2, Levels(np.array([n, "z"]), n)),)) for n in ("school", "town"))
    with pytest.raises(ModelError, match="'school' meets one labelled by 'town'"):
        product(a, b)
