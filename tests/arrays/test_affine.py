import numpy as np
import pytest

from slicpy.arrays import data, evaluate, variable
from slicpy.arrays.affine import NotAffine, affine, expand

RNG = np.random.default_rng(0)
ROWS = 90
X = data(RNG.normal(size=(ROWS, 3)))
x = X[:, 0]
g, h = data(RNG.integers(0, 7, ROWS)), data(RNG.integers(0, 3, ROWS))
a, beta = variable("a"), variable("beta", (3,))
u, w = variable("u", (7,)), variable("w", (7, 2))
LEAVES = [a, beta, u, w]

AFFINE = {
    "matrix product": lambda: 2 + a + X @ beta,
    "sum of terms": lambda: beta[0] - beta[1] * x + X[:, 2] / 3 * beta[2],
    "crossed": lambda: u[g] + beta[h] * x - a,
    "slopes": lambda: (X[:, :2] * w[g]).sum(axis=1),
    "two indices": lambda: w[g, 0] + w[g, 1] * x + w[g, h % 2],
    "transposed": lambda: (np.array([[1.0, 0], [2, 3]]) @ w.T)[1][g],
    "reference level": lambda: np.concatenate([np.zeros(1), beta[1:]])[h],
    "stacked": lambda: (np.stack([u + a, 2 * u], axis=1)[g] * X[:, 1:]).sum(1),
    "group predictor": lambda: (u + np.arange(7.0) * a)[g],
    "sum to zero": lambda: (u - u.mean())[g],
    "chosen": lambda: np.where(x > 0, u[g], a * x),
    "running sum": lambda: np.cumsum(u)[g],
    "reshaped": lambda: w.reshape(-1)[2 * g + 1] + u[::-1][g],
    "two axes": lambda: u[:, None] + a * np.arange(4.0) + w[:, :1],
    "scalar": lambda: a + beta.sum() - 1,
    "known": lambda: np.exp(x),
}


@pytest.mark.parametrize("name", AFFINE)
def test_terms_add_up_to_the_array(name):
    array = AFFINE[name]()
    values = {leaf: RNG.normal(size=leaf.shape) for leaf in LEAVES}
    form = affine(array)
    by_columns = sum(form.columns(leaf) @ np.ravel(value) for leaf, value in values.items())
    expected = evaluate([array], values)[0].ravel()
    np.testing.assert_allclose(form.flat(form.offset) + by_columns, expected, atol=1e-12)


def test_groups_stay_indices_and_like_terms_merge():
    form = affine(X @ beta + u[g] + x * u[data(g.value.copy())])
    assert [term.is_dense for term in form.terms[beta]] == [True] * 3
    assert np.shares_memory(form.terms[beta][0].coefficient, X.value)
    [term] = form.terms[u]
    np.testing.assert_array_equal(term.index, g.value)
    np.testing.assert_array_equal(term.coefficient, 1 + x.value)


@pytest.mark.parametrize(
    ("obstacle", "reason"),
    [
        (np.exp(a * x), "applies exp"),
        (a * u[g], "multiplies"),
        (x / beta[h], "divides"),
        (np.where(a > 0, x, 0), "condition"),
        (variable("many", (5000,)).sum(), "too many"),
    ],
)
def test_the_node_in_the_way_is_named(obstacle, reason):
    with pytest.raises(NotAffine, match=reason) as caught:
        affine(x + obstacle)
    assert caught.value.node is obstacle


def test_any_node_can_be_a_leaf():
    scaled = np.exp(a) * u
    assert list(affine(scaled[g] + 1, [scaled]).terms) == [scaled]
    with pytest.raises(NotAffine, match="'a'"):
        affine(a + u[g], [u])


def test_products_of_a_scale_and_an_effect():
    scale = np.exp(a)
    [term] = expand((scale * u)[g] * x, lambda n: n is u, lambda n: n is scale, degree=2)
    assert {factor.leaf for factor in term.factors} == {scale, u}
    np.testing.assert_array_equal(term.coefficient, x.value)
