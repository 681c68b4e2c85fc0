"""A model that is printed and read again, or pickled, is the same model."""

import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st

import slicpy as sl
from slicpy.arrays import FUNCTIONS
from slicpy.arrays.surface import Function
from slicpy.model import expr
from slicpy.text import spelling

Y = np.array([0.3, -1.2, 2.1, 0.8])


def structure(model):
    """Each statement as nested tuples, with every float as its bits."""

    def tree(value):
        if isinstance(value, sl.Expr) and value.op is expr.REFERENCE:
            return value.attrs[0]
        if isinstance(value, sl.Expr) and value.op is expr.CONSTANT:
            return value.attrs[0].shape, repr(value.attrs[0].tolist())
        if isinstance(value, sl.Expr) and value.op is expr.ARGUMENT:
            return "argument"
        if isinstance(value, sl.Expr):
            args, kwargs = value.arguments()
            return value.op.name, tree(args), tree(list(kwargs.items()))
        if isinstance(value, slice):
            return "slice", tree((value.start, value.stop, value.step))
        if isinstance(value, list | tuple):
            return type(value)(map(tree, value))
        return value.function if isinstance(value, expr.Opaque) else repr(value)

    return [
        (s.name, s.within, s.needs_data, tree([s.declared, s.value, s.distribution]))
        for s in sl.statements(model).values()
    ]


def reread(model):
    again = sl.parse(str(model), sl.user_functions(model))
    assert structure(again) == structure(model)
    assert str(again) == str(model)
    return again


def density(model):
    target = sl.log_density(model)
    return target(np.linspace(-0.5, 0.5, target.dim))[0]


def test_the_text_reads_as_the_block_did():
    with sl.Model(returns="theta") as m:
        m.tau = ~sl.cauchy(0, 5, lower=0)
        m.z = ~sl.std_normal(n=m.J)
        m.theta = -(m.tau + 1) * m.z**2
        m.y = ~sl.normal(m.theta, m.sigma[:, 0])
    assert str(m).splitlines() == [
        "tau ~ cauchy(0, 5, lower=0)",
        "z ~ std_normal(n=J)",
        "theta = -(tau + 1) * z**2",
        "y ~ normal(theta, sigma[:, 0])",
        "returns theta",
    ]


OPERATIONS = [getattr(np, name) for name in spelling.OPERATORS] + [
    lambda a, b: -a,
    lambda a, b: ~a,
    lambda a, b: a[b],
    lambda a, b: a[b:, ..., None, ::-1],
    lambda a, b: a[(b,)],
    lambda a, b: a.T.shape[0],
    lambda a, b: a.sum(axis=(0,), keepdims=True),
    lambda a, b: np.stack([a, b]),
    lambda a, b: scipy.special.gamma(a),
    lambda a, b: a.at('it\'s "x" (#1)\n\\'),
    lambda a, b: sl.gamma(a, b, upper=b).logpdf(a),
    lambda a, b: sl.scan(lambda c, x: ((c[1] + x, c[0] * a), x), (a, b), a)[1],
]
NUMBERS = st.floats() | st.integers() | st.lists(st.floats(), max_size=3).map(np.array)
STEPS = st.tuples(
    st.sampled_from(OPERATIONS), st.integers(0, 50), st.integers(0, 50) | NUMBERS.map(lambda x: [x])
)


@settings(max_examples=150)
@given(st.lists(STEPS, min_size=1, max_size=7), st.booleans())
def test_generated_expressions_keep_their_structure(steps, flipped):
    with sl.Model() as m:
        pool = [m.model, m.inf, m.β]
        for number, (operation, first, second) in enumerate(steps):
            a = pool[-1 - first % len(pool)]
            b = second[0] if isinstance(second, list) else pool[second % len(pool)]
            pair = (b, a) if flipped and isinstance(operation, np.ufunc) else (a, b)
            pool.append(operation(*pair))
            if first % 3 == 0:
                setattr(m, f"v{number}", pool[-1])
        m.step = ~sl.normal(pool[-1], 1)
    reread(m)


@pytest.mark.parametrize("seed", range(12))
def test_generated_models_keep_their_density_under_the_same_swap(seed):
    rng = np.random.default_rng(seed)

    def generated(depth):
        with sl.Model() as m:
            pool = [m.x]
            for number in range(3):
                a, b = (pool[i] for i in rng.integers(len(pool), size=2))
                kind = rng.integers(4 if depth else 3)
                if kind == 3:
                    right = ~generated(depth - 1)(x=a)
                else:
                    right = np.tanh(a) / 3 - b if kind == 0 else ~sl.normal(a, np.exp(np.sin(b)))
                setattr(m, f"v{number}", right)
                pool.append(getattr(m, f"v{number}"))
            m.y = ~sl.student_t(4, sum(pool), rng.uniform(1, 2))
        return m

    model = generated(2)
    again = reread(model)
    assert density(again(x=Y / 2, y=Y)) == density(model(x=Y / 2, y=Y))
    for name in [name for name in dir(model) if name != "x"]:
        one, other = (m(**{name: ~sl.logistic(0, 1)}) for m in (model, again))
        assert structure(one) == structure(other)
        assert structure(reread(one)) == structure(one)


def test_declarations_slices_and_computed_outcomes():
    with sl.Model() as m:
        m.x = sl.input(shape=(None,), dtype=float)
        m.w = sl.input(shape=(4,))
        m.a = ~sl.normal(m.w.mean(), 1)
        m.y[:1] = ~sl.normal(0, 1)
        m.y[1:] = ~sl.normal(m.a * m.y[:-1], 1)
        m.z = np.exp(sl.typed(m.x, shape=(4,)))
        m.z = ~sl.lognormal(m.a, 1)
        m.w = ~sl.normal(m.a, 2)
        m.penalty = ~sl.factor(-abs(m.a))
    data = {"x": Y, "y": Y, "w": -Y}
    assert density(reread(m)(data)) == density(m(data))
    with sl.Model() as outer:
        outer.inner = ~m(x=outer.u, y=outer.u, w=outer.u)
    assert density(reread(outer)(u=Y)) == density(outer(u=Y))


def test_nested_scans_in_a_submodel_that_is_used_twice():
    with sl.Model() as walk:
        walk.rate = ~sl.beta(2, 2)
        shared = np.sqrt(walk.rate)

        def outer(level, x):
            local = level * shared + x
            inner, _ = sl.scan(lambda c, e: (c * shared + np.sin(e * local), None), local, walk.x)
            return inner / 4 + local, local

        walk.path = sl.scan(outer, shared, walk.x)[1]
    with sl.Model() as m:
        m.a, m.b = ~walk(x=m.y), ~walk(x=-m.y)
        m.y = ~sl.normal(m.a + m.b, 1)
    assert density(reread(m)(y=Y)) == density(m(y=Y))


def test_scans_in_a_row_are_not_written_inside_one_another():
    with sl.Model() as m:
        last = m.start
        for _ in range(3):
            last, _ = sl.scan(lambda c, x, before=last: (c * before + x, None), 0.0, m.x)
        m.y = last
    assert " step " not in str(reread(m))


@pytest.mark.parametrize(
    "array",
    [
        np.array([[0.1, -0.0], [np.inf, 5e-324]]),
        np.float32([0.1]),
        np.array([2**63 - 1]),
        np.array([True, False]),
        np.zeros((0, 3), int),
        np.array(7),
        np.array(['a")', "#b", "é\n\u2028", "007"]),
        np.array(["2020-02-29"], "datetime64[D]"),
        np.array([90], "timedelta64[s]"),
    ],
    ids=str,
)
def test_constants_are_exact(array):
    with sl.Model() as m:
        m.a = array
    value = sl.statements(reread(m))["a"].value.attrs[0]
    assert value.dtype.kind == array.dtype.kind.replace("U", "O")


def test_labels_in_the_text_select_the_same_levels():
    with sl.Model() as m:
        m.a = ~sl.normal(0, 1, n=sl.contrasts(m.g, "b"))
        m.b = ~sl.normal(0, 1, n=sl.labels(np.array(["u", "v"])))
        m.y = ~sl.normal(m.a[m.g] + m.b.at("v") * np.isin(m.g, np.array(["a", "c"])), 1)
    data = {"g": list("abcb"), "y": Y}
    assert density(reread(m)(data)) == density(m(data))


@pytest.mark.parametrize("unit", ["D", "ns"])
def test_a_date_in_the_text_selects_its_rows(unit):
    with sl.Model() as m:
        m.y = ~sl.normal(m.day == np.datetime64("2020-01-02"), 1)
    days = np.array(["2020-01-01", "2020-01-02"], f"datetime64[{unit}]")
    assert sl.logp(reread(m)(day=days, y=[0, 1])) == pytest.approx(-np.log(2 * np.pi))


def test_every_keyword_and_function_has_a_spelling():
    keywords = {op.name for op in vars(expr).values() if isinstance(op, Function)}
    assert keywords - set(spelling.FORMS) == {"reference", "argument", "step", "opaque"}
    for name, function in FUNCTIONS.items():
        model = sl.parse(f"y = {spelling.function_name(name)}(x, axis=1)")
        assert sl.statements(model)["y"].value.op is function


def test_sharing_and_long_sums_stay_linear():
    with sl.Model() as m:
        doubled = m.x
        for _ in range(200):
            doubled = np.sin(doubled + doubled)
        m.a = doubled
        m.b = sum(k * m.x for k in range(10_000))
    text = str(m)
    assert len(text) < 150_000
    assert str(sl.parse(text)) == text


def shifted(x, options):
    return x + options["by"]


def laplace_logpdf(x, scale):
    return -abs(x) / scale - np.log(2 * scale)


def extended():
    laplace = sl.distribution("normal", laplace_logpdf, parameters={"scale": "positive"})
    with sl.Model() as m:
        m.a = ~laplace(2)
        m.b = ~sl.normal(sl.opaque(np.tanh)(m.a), 1)
        m.y = ~sl.normal(m.b + sl.opaque(shifted)(m.x, {"by": 2}), 1)
    return m


def test_user_functions_are_passed_again_by_name():
    m = extended()
    assert list(sl.user_functions(m)) == ["normal_2", "tanh_2", "shifted", "argument"]
    assert density(reread(m)(x=Y, y=Y)) == density(m(x=Y, y=Y))
    with pytest.raises(sl.ParseError, match="functions={'normal_2'"):
        sl.parse(str(m))


def test_parsing_calls_no_function():
    calls = []
    model = sl.parse("y = f(1, 2)", {"f": lambda *args: calls.append(args)})
    assert (calls, str(model)) == ([], "y = f(1, 2)")


def test_a_pickle_keeps_values_columns_and_interventions():
    table = pd.DataFrame({"x": Y, "y": np.ma.array(Y), "spare": list("aabb")})
    model = sl.do(extended()(table), a=0.5)
    copy = pickle.loads(pickle.dumps(model))
    assert sl.logp(copy, b=0.1) == sl.logp(model, b=0.1)
    assert sl.statements(copy)["b"].position == sl.statements(model)["b"].position
    with sl.revise(copy) as m:
        m.b = ~sl.normal(0, 1, n=sl.levels(m.spare))
        m.y = ~sl.normal(m.b[m.spare], 1)
    assert sl.explain(m)["b"].axes == ("spare: 2",)


def test_a_model_reaches_a_new_process():
    model = sl.parse("mu ~ normal(0, 1); y ~ normal(mu, 1)")(y=Y)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert pool.submit(sl.logp, model, mu=0.5).result() == sl.logp(model, mu=0.5)
