"""Generated indices, shapes and expressions, against NumPy."""

import hypothesis.extra.numpy as arrays
import numpy as np
import pytest
import scipy.special
from arrays.checks import assert_matches, assert_same, differences, leaves_for, slopes_of, value_of
from hypothesis import given, settings
from hypothesis import strategies as st

from slicpy.arrays import as_array, data, evaluate, gradient, topological, total, variable
from slicpy.arrays.arithmetic import divide, exp, log
from slicpy.errors import ModelError

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def filled(shape, seed=0):
    return np.random.default_rng(seed).uniform(0.5, 1.5, shape)


@st.composite
def keys(draw, shape):
    """Integers, slices, arrays, masks, new axes and an ellipsis, in any mixture."""
    key, axis, has_ellipsis = [], 0, False
    while axis < len(shape):
        length = shape[axis]
        kind = draw(st.sampled_from(["slice", "integer", "array", "array", "mask", "new", "dots"]))
        if kind == "new":
            key.append(None)
        elif kind == "dots" and not has_ellipsis:
            key.append(...)
            axis, has_ellipsis = axis + draw(st.integers(0, len(shape) - axis)), True
        elif kind == "mask":
            lengths = shape[axis : axis + draw(st.integers(1, 2))]
            key.append(draw(arrays.arrays(bool, lengths)))
            axis += len(lengths)
        elif kind in ("integer", "array") and length:
            position = st.integers(-length, length - 1)
            lengths = st.sampled_from([(), (1,), (2,), (2,), (3, 1), (3, 2)])
            key.append(
                draw(
                    position
                    if kind == "integer"
                    else arrays.arrays(int, lengths, elements=position)
                )
            )
            axis += 1
        else:
            key.append(draw(st.slices(length)))
            axis += 1
    return tuple(key)


@settings(max_examples=400)
@given(st.data(), arrays.array_shapes(max_dims=4, min_side=0, max_side=3))
def test_indexing(draws, shape):
    key, x = draws.draw(keys(shape)), filled(shape)
    try:
        picked = np.arange(x.size).reshape(shape)[key]
    except IndexError:
        with pytest.raises(ModelError):
            variable("x", shape)[key]
        return
    assert_matches(lambda a: a[key], lambda a: a[key], [x], slopes=False)
    weights = filled(picked.shape, 1)
    expected = np.bincount(picked.ravel(), np.ravel(weights), x.size).reshape(shape)
    assert_same(slopes_of(lambda a: a[key] * weights, x)[0], expected)


@given(st.lists(st.slices(7), min_size=1, max_size=4), st.slices(4))
def test_slices_that_overlap_and_nest(slices, inner):
    def build(x):
        return sum(
            (k + 1) * ((x[one] ** 2).sum() + x[one][inner].sum()) for k, one in enumerate(slices)
        )

    assert_matches(build, build, [filled(7)])


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (data([1, 2, 3], "g"), "'g' is 3 in row 2"),
        (data([0, -1, 2], "g"), "'g' is -1 in row 1"),
        (data([0, 1.5, 2], "g"), "'g' is 1.5 in row 1"),
        (data([0, np.nan], "g"), "'g' is nan in row 1"),
        ([0, -4], "is -4 in row 1"),
        (3, "outside an axis of length 3"),
        ((0, 0), "2 indices"),
        ((..., ...), "one ellipsis"),
        (slice(None, None, 0), "cannot be 0"),
        (slice(0.5), "whole number"),
        (np.array([True, False]), "does not fit"),
    ],
)
def test_wrong_indices(key, message):
    with pytest.raises(ModelError, match=message):
        variable("x", (3,))[key]


@pytest.mark.parametrize("index", [3, -1, 0.5])
def test_a_random_index_is_checked_when_numpy_computes_it(index):
    with pytest.raises(ModelError, match="whole numbers from 0 to 2"):
        value_of(lambda x, k: x[k], filled(3), index)


@settings(max_examples=50)
@given(arrays.mutually_broadcastable_shapes(num_shapes=3, max_dims=3, min_side=0, max_side=3))
def test_broadcasting(shapes):
    def build(a, b, c):
        spread = np.broadcast_to(a, shapes.result_shape)
        summed = spread.sum(tuple(range(0, spread.ndim, 2)))
        return np.where(a > b, spread * c, b / c) + np.sum(summed**2)

    assert_matches(build, build, [filled(s, k) for k, s in enumerate(shapes.input_shapes)])


UNARY = ["-{}", "np.exp({})", "np.log({})", "np.sqrt({})", "sp.expit({})", "np.log1p({})"]
UNARY += ["(1 + np.exp({}))", "(1 - {})", "(1 / {})", "np.sum({})", "np.broadcast_to({}, (2, 3))"]
UNARY += ["({}) ** 2", "({}) ** -0.5", "({}) ** -3", "({}) ** 0", "2.0 ** {}", "sp.logit({})"]
BINARY = [
    "({} + {})",
    "({} - {})",
    "({} * {})",
    "({} * {})",
    "({} / {})",
    "np.where(v > 1, {}, {})",
]
LEAVES = ["a", "b", "v", "m", "known", "number(0)", "number(1)", "number(-1)", "number(2.5)"]
expressions = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        st.builds(str.format, st.sampled_from(UNARY), inner)
        | st.builds(str.format, st.sampled_from(BINARY), inner, inner)
    ),
    max_leaves=8,
)
POINT = [np.array(0.6), np.array(1.3), np.array([0.7, 1.2, 0.4]), filled((2, 3))]


def both_ways(text):
    known = np.array([0.3, 1.9, 0.8])
    source = f"lambda a, b, v, m: {text}"
    shared = {"np": np, "sp": scipy.special}
    traced = eval(source, shared | {"known": data(known), "number": as_array})
    return traced, eval(source, shared | {"known": known, "number": np.float64})


def is_tame(plain):
    """Whether the written form stays finite and well conditioned, so that rounding is small."""
    try:
        with np.errstate(all="raise"):
            here, nearby = plain(*POINT), plain(*[x * (1 + 1e-9) for x in POINT])
    except FloatingPointError:
        return False
    return np.allclose(here, nearby, 1e-7, 1e-7) and np.all(abs(here) < 1e4)


@settings(max_examples=500)
@given(expressions)
def test_simplification_keeps_values(text):
    traced, plain = both_ways(text)
    result, summed = value_of(traced, *POINT), value_of(lambda *x: total([traced(*x)]), *POINT)
    if is_tame(plain):
        assert_same(result, plain(*POINT), 1e-9, 1e-9)
        assert_same(summed, np.sum(plain(*POINT)), 1e-9, 1e-9)


@settings(max_examples=120)
@given(expressions)
def test_first_and_second_derivatives(text):
    traced, plain = both_ways(text)
    if not is_tame(plain):
        return
    leaves = leaves_for(POINT)
    slopes = gradient(total([traced(*leaves)]), leaves)
    along = sum(slope.sum() for slope in slopes)
    found = evaluate([*slopes, *gradient(along, leaves)], dict(zip(leaves, POINT)))
    for place in range(3):
        first = differences(lambda *x: np.sum(plain(*x)), POINT, place)
        second = differences(lambda *x: evaluate([along], dict(zip(leaves, x)))[0], POINT, place)
        if np.isfinite(first).all():
            assert_same(found[place], first, 1e-5, 1e-5)
            assert_same(found[4 + place], second, 1e-5, 1e-5)


@pytest.mark.parametrize(
    "step",
    [
        lambda x, a: x + a * 0.5,
        lambda x, a: -x - 1,
        lambda x, a: a * x,
        lambda x, a: np.sqrt(x),
        lambda x, a: x * np.exp(a - 1),
    ],
)
def test_long_chains_need_no_recursion(step):
    def build(x, a):
        for _ in range(3000):
            x = step(x, a)
        return np.log(x)

    values = [np.array([1.0, 2.0]), np.array(1.0)]
    assert_same(value_of(lambda *x: total([build(*x)]), *values), build(*values).sum(), 1e-9)
    assert np.isfinite(slopes_of(build, *values)[1])


def test_a_sum_of_ten_thousand_terms():
    x = variable("x", (10_000,))
    result = total([sum(k * x[k] for k in range(10_000))])
    value, slopes = evaluate([result, *gradient(result, [x])], {x: np.ones(10_000)})
    assert value == 49_995_000
    assert slopes.tolist() == list(range(10_000))


def test_total_of_sums_that_share_their_parts():
    def build(x):
        older = x
        for _ in range(80):
            older, x = x, older + x + 1
        return x

    assert_same(value_of(lambda x: total([build(x)]), filled(3)), build(filled(3)).sum())


def test_total_leaves_little_to_do_by_row():
    y, mean, scale = data(filled(50)), variable("mean", (50,)), variable("scale")
    result = total([-0.5 * ((y - mean) / scale) ** 2 - np.log(scale) - np.log(y)])
    by_row = [n.op.name for n in topological([result]) if n.shape and n.inputs and not n.known]
    assert by_row == ["subtract", "multiply", "square"]


def test_a_product_with_zero_keeps_nan():
    assert np.isnan(value_of(lambda x: 0 * x, np.nan))


def test_whole_numbers_divide_and_grow_exactly():
    k = np.arange(1, 60)
    assert (value_of(lambda n: n / 49, 49 * k) == k).all()
    assert (value_of(lambda n: 2**n, k) == 2.0**k).all()


def test_a_log_scale_costs_one_exp_and_no_division():
    u, y = variable("u", (9,)), data(filled(9))
    density = total([-0.5 * (y / np.exp(u)) ** 2 - np.log(2 * np.exp(u))])
    used = [n.op for n in topological([density, *gradient(density, [u])]) if not n.known]
    assert used.count(exp) == 1
    assert divide not in used
    assert log not in used
