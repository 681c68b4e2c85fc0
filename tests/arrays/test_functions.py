from types import SimpleNamespace

import numpy as np
import pytest
import scipy.special
from arrays.checks import assert_matches, assert_same, leaves_for, value_of
from arrays.function_cases import ON_DATA, REFERENCE, SMOOTH, VALUES, WITHOUT_GRADIENT, as_function

from slicpy.arrays import FUNCTIONS, Array, data, gradient, variable
from slicpy.arrays.functions import ELEMENTWISE, TOPICS
from slicpy.errors import ModelError

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
LOWERED = SimpleNamespace(**{name: function.lower for name, function in FUNCTIONS.items()})


def prepared(case):
    build, names = as_function(case, LOWERED)
    return build, as_function(case, REFERENCE)[0], [VALUES[name] for name in names]


@pytest.mark.parametrize("case", SMOOTH + WITHOUT_GRADIENT)
def test_on_variables(case):
    assert_matches(*prepared(case), slopes=case in SMOOTH)


@pytest.mark.parametrize("case", SMOOTH + WITHOUT_GRADIENT + ON_DATA)
def test_on_data(case):
    build, reference, values = prepared(case)
    assert_same(build(*map(data, values)).value, reference(*values))


def test_every_function_has_a_case(monkeypatch):
    used, apply = set(vars(REFERENCE)), Array._apply

    def recording(self, function, args, kwargs):
        used.add(function.name)
        return apply(self, function, args, kwargs)

    monkeypatch.setattr(Array, "_apply", recording)
    for case in SMOOTH + WITHOUT_GRADIENT + ON_DATA:
        build, _, values = prepared(case)
        build(*map(data, values))
    assert set(FUNCTIONS) - set(ELEMENTWISE) - used == set()


def test_names_are_unique():
    assert sum(map(len, TOPICS.values())) == len(FUNCTIONS)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("u + v", r"shapes \(3,\) and \(4,\) do not broadcast"),
        ("A.sum(2)", "axis 2 does not exist"),
        ("A.sum((0, 0))", "repeated"),
        ("A.sum(0.5)", "whole number"),
        ("A.sum(axes=0)", r"unexpected keyword argument 'axes'.*sum\(a, axis=None"),
        ("np.exp(v, where=flag)", "without keywords"),
        ("np.where(flag)", "takes 3"),
        ("A.reshape(5, -1)", r"\(3, 4\) cannot be reshaped to \(5, -1\)"),
        ("A.reshape(-1, -1)", "cannot be reshaped"),
        ("sl.zeros(-2)", "from 0 up"),
        ("sl.zeros(k[0])", "must come from data"),
        ("sl.eye(10**8)", "eye: "),
        ("sl.array([[1], [1, 2]])", "equally long"),
        ("v.astype(str)", "float, int and bool"),
        ("v + 'a'", "not numbers"),
        ("np.concatenate([A, B])", "cannot be joined"),
        ("np.split(v, 3)", "equal parts"),
        ("np.array_split(v, 10**9)", "at most"),
        ("np.pad(v, 1, 'mean')", "mode must be one of"),
        ("np.pad(v, -1)", "from 0 up"),
        ("np.squeeze(A, 0)", "does not have length 1"),
        ("A @ u", "cannot be multiplied"),
        ("np.einsum('ij,j', A, u)", "lengths 4 and 3"),
        ("np.einsum('i', A)", "does not describe 2 axes"),
        ("np.einsum('ij->k', A)", "has a new one"),
        ("np.einsum('i+j', A)", "subscripts look like"),
        ("np.linalg.cholesky(v)", "square matrix"),
        ("np.linalg.solve(M, v)", "cannot solve"),
        ("np.interp(v, [2, 1, 0], u)", "increasing"),
        ("np.average(A, weights=v)", "do not fit"),
        ("v[:0].max()", "empty"),
        ("np.unique(v)", "np.unique can be traced on data only"),
        ("v[flag]", "must come from data"),
        ("np.fft.fft(v)", r"'np.fft.fft' cannot be traced.*sl.opaque\(np.fft.fft\)"),
        ("sp.jv(1, v)", r"sl.opaque\(jv\)"),
        ("np.subtract.reduce(v)", r"sl.opaque\(np.subtract.reduce\)"),
        ("np.add(v, 1, out=np.zeros(4))", "cannot be written"),
        ("v.sort()", "in place"),
        ("s.item()", "not a Python number"),
        ("sl.outer_by('sum', v, v)", "not an elementwise function"),
    ],
)
def test_wrong_calls(case, message):
    build, _, values = prepared(case)
    with pytest.raises(ModelError, match=message):
        build(*leaves_for(values))


def test_a_function_without_a_derivative_offers_opaque():
    x = variable("x", (4,))
    with pytest.raises(ModelError, match=r"sl.opaque\(np.median\)"):
        gradient(np.median(x), [x])


def test_numpy_never_writes_into_data():
    x = data([3.0, 1.0, 2.0])
    assert np.median(x, overwrite_input=True).value == 2
    assert x.value.tolist() == [3, 1, 2]


def test_a_fraction_survives_full_like_on_whole_numbers():
    assert np.full_like(data([1, 2]), 0.5).value.tolist() == [0.5, 0.5]


def test_betaln_does_not_cancel():
    assert_same(value_of(scipy.special.betaln, 1e15, 1.0), -np.log(1e15))


def test_a_matrix_that_cannot_be_factorised_gives_nan():
    matrices = np.array([[[1.0, 2], [2, 1]], [[4, 0], [0, 9]]])
    factors = value_of(np.linalg.cholesky, matrices)
    assert np.isnan(factors[0]).all()
    assert_same(factors[1], [[2, 0], [0, 3]])
    assert np.isnan(value_of(np.linalg.inv, np.ones((2, 2)))).all()
