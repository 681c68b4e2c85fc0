import numpy as np
import pytest
from arrays.checks import assert_matches, assert_same, differences, slopes_of, value_of
from hypothesis import given, settings
from hypothesis import strategies as st

from slicpy.arrays import as_array, data, gradient, literal, topological, variable
from slicpy.arrays.scan import scan
from slicpy.errors import ModelError


def looped(step, starts, sequences, backwards=False):
    carries, outputs = starts, []
    for now in list(zip(*sequences))[:: -1 if backwards else 1]:
        carries, output = step(carries, now)
        outputs.append(output)
    return carries, [np.array(column[:: -1 if backwards else 1]) for column in zip(*outputs)]


def traced(step, starts, sequences, backwards=False):
    return scan(step, [*map(as_array, starts)], [*map(as_array, sequences)], backwards)


def volatility(run, backwards, a, b, x):
    def step(carries, now):
        level, spread = carries
        return [np.tanh(a * level + now[0]), spread * b + level**2], [spread * now[0], a]

    last, outputs = run(step, [0, b], [x], backwards)
    return last[0] + last[1] + outputs[0] * outputs[1][:, None]


def swapping(run, backwards, a, b, x):
    last, outputs = run(lambda c, now: ([c[1], c[0] * now[0]], [c[0]]), [a, b[0]], [x], backwards)
    return outputs[0] + last[1]


def indexing(run, backwards, a, b, x):
    def step(carries, now):
        level, t = carries
        return [a * level + b[now[0]] * x[t] + b[1 - now[0]], t + 1], [level * x[t]]

    return run(step, [a, 0], [np.arange(x.shape[0]) % 2], backwards)[1][0]


def nested(run, backwards, a, b, x):
    def outer(carries, now):
        def inner(state, weight):
            return [np.sin(state[0] * weight[0] + a * now[0])], []

        return run(inner, carries, [b], not backwards)[0], carries

    return run(outer, [a], [x], backwards)[1][0]


RECURRENCES = [volatility, swapping, indexing, nested]
A, B = np.array(0.7), np.array([0.4, -0.9])


@settings(max_examples=30)
@given(st.sampled_from(RECURRENCES), st.booleans(), st.integers(1, 5))
def test_a_scan_equals_its_loop(recurrence, backwards, length):
    assert_matches(
        lambda *values: recurrence(traced, backwards, *values),
        lambda *values: recurrence(looped, backwards, *values),
        [A, B, np.cos(np.arange(length))],
    )


@pytest.mark.parametrize("recurrence", RECURRENCES)
def test_second_derivatives(recurrence):
    def slope(a, b, x):
        return gradient(recurrence(traced, False, a, b, x) ** 2, [a])[0]

    values = [A, B, np.array([0.3, -1.1, 0.8])]
    for place, found in enumerate(slopes_of(slope, *values)):
        assert_same(found, differences(lambda *v: value_of(slope, *v), values, place), 1e-6, 1e-8)


def test_no_steps():
    def build(a):
        last, outputs = traced(lambda c, now: ([c[0] * now[0]], c), [a], [np.zeros(0)])
        return last[0] + outputs[0].sum()

    assert value_of(build, 2.0) == 2
    assert slopes_of(build, 2.0)[0] == 1


def test_the_graph_does_not_grow_with_the_length():
    def nodes(length):
        leaves = variable("a"), variable("b", (2,)), variable("x", (length,))
        return len(topological(gradient(volatility(traced, False, *leaves), leaves)))

    assert nodes(5) == nodes(5000)


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (lambda t, k: k, "'group' is 3 in row 2"),
        (lambda t, k: k - 1, "is -1 in row 1"),
        (lambda t, k: k / 2, "is 0.5 in row 0"),
        (lambda t, k: t + 1, "is 3 in row 2"),
    ],
)
def test_indices_from_data_are_checked(index, message):
    a = variable("a", (3,))

    def step(carries, now):
        level, t = carries
        return [(level * a)[index(t, now[0])], t + 1], []

    with pytest.raises(ModelError, match=message):
        scan(step, [literal(1.0), literal(0)], [data([1, 0, 3], "group")])


def test_an_index_into_a_constant_is_checked():
    a = variable("a", (3,))
    with pytest.raises(ModelError, match="'group' is 3 in row 2"):
        scan(lambda _, now: ([], [a[now[0]]]), [], [data([1, 0, 3], "group")])


def test_indices_in_an_inner_scan_are_checked():
    a = variable("a", (3,))

    def outer(_, row):
        return [], scan(lambda _, now: ([], [a[now[0]]]), [], row)[1]

    scan(outer, [], [data([[0, 1], [2, 2], [1, 0]])])
    with pytest.raises(ModelError, match=r"is 5 at \[2, 1\]"):
        scan(outer, [], [data([[0, 1], [2, 2], [1, 5]])])


@pytest.mark.parametrize(
    ("step", "sequences", "message"),
    [
        (lambda c, _: (c, []), [[1, 2], [1]], "one length"),
        (lambda c, _: (c, []), [1.0], "one length"),
        (lambda c, _: ([], []), [[1]], "carries 1 values"),
        (lambda c, _: ([np.append(c[0], 1)], []), [[1]], r"starts with shape \(2,\)"),
        (lambda c, _: ([c[0][None]], []), [[1]], "keep its shape"),
    ],
)
def test_wrong_scans(step, sequences, message):
    with pytest.raises(ModelError, match=message):
        traced(step, [np.zeros(2)], sequences)
