"""What the tests of the array graph share."""

import numpy as np

from slicpy.arrays import as_array, evaluate, evaluate_draws, gradient, variable

KINDS = {"f": float, "i": int, "b": bool}


def leaves_for(values):
    return [variable("x", np.shape(v), KINDS[np.asarray(v).dtype.kind]) for v in values]


def value_of(build, *values):
    leaves = leaves_for(values)
    return evaluate([as_array(build(*leaves))], dict(zip(leaves, values)))[0]


def slopes_of(build, *values):
    leaves = leaves_for(values)
    return evaluate(gradient(build(*leaves), leaves), dict(zip(leaves, values)))


def differences(function, values, place, step=1e-5):
    """The gradient of a scalar NumPy function in one argument, to fourth order."""
    slopes = np.zeros(np.shape(values[place]))
    for index in np.ndindex(slopes.shape):
        for shift, weight in ((1, 8), (-1, -8), (2, -1), (-2, 1)):
            moved = np.array(values[place], float)
            moved[index] += shift * step
            at = function(*values[:place], moved, *values[place + 1 :])
            slopes[index] += weight * at / (12 * step)
    return slopes


def assert_same(actual, expected, rtol=1e-11, atol=1e-13):
    assert np.shape(actual) == np.shape(expected)
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    np.testing.assert_allclose(actual, expected, rtol, atol)


def assert_matches(build, reference, values, slopes=True):
    """Values, values by draw with each argument shared in turn, and gradients."""
    leaves = leaves_for(values)
    given, output, expected = dict(zip(leaves, values)), build(*leaves), reference(*values)
    assert output.shape == np.shape(expected)
    result = evaluate([output], given)[0]
    assert KINDS[result.dtype.kind] is output.dtype
    assert_same(result, expected)

    for shared in range(-1, len(values) if len(values) > 1 else 0):
        other = [
            v if k == shared or leaves[k].dtype is not float else 0.93 * np.asarray(v)
            for k, v in enumerate(values)
        ]
        draws = [
            np.array(pair[: 1 if k == shared else 2]) for k, pair in enumerate(zip(values, other))
        ]
        both = evaluate_draws([output], dict(zip(leaves, draws)))[0]
        assert_same(np.broadcast_to(both, (2, *output.shape)), [expected, reference(*other)])

    if slopes and output.dtype is float:
        weights = np.random.default_rng(0).normal(size=output.shape)
        places = [k for k, leaf in enumerate(leaves) if leaf.dtype is float]
        found = evaluate(gradient(weights * output, [leaves[k] for k in places]), given)
        for place, slope in zip(places, found):
            exact = differences(lambda *v: np.sum(weights * reference(*v)), values, place)
            assert_same(slope, exact, 1e-6, 1e-7)
