"""Text as people write it, and as it gets damaged."""

import contextlib
import pickle

import numpy as np
import pytest
from scipy import stats

import slicpy as sl

TEXT = """\
# A prior that is used twice.
model effects {
    location ~ std_normal(); scale ~ std_lognormal()
    x ~ normal(location, scale, n=n)
    largest = x.max()
    returns x
}
a ~ effects(n=levels(g), scale ~ exponential(rate))  # é
b ~ effects(n=1, location=0)
step _decay(level, x) {
    next = 0.5 * level + x
    return next, level
}
_last, _levels = scan(_decay, 0.0, y)
y ~ normal(
    a[g] + b[0] * _levels,  # the mean
    constant([1, 1, 2.0]),
)
"""


def test_written_text_has_the_density_that_it_states():
    model = sl.parse(TEXT)(g=["u", "v", "u"], y=[1.0, 2.0, 3.0], rate=2)
    normal = stats.norm.logpdf
    expected = normal(0.1) + stats.expon.logpdf(0.5, 0, 0.5) + normal([1, 2], 0.1, 0.5).sum()
    expected += normal(0) + stats.lognorm.logpdf(2, 1) + normal(0.3, 0, 2)
    expected += normal([1, 2, 3], [1, 2.3, 1.75], [1, 1, 2]).sum()
    point = {"a_location": 0.1, "a_scale": 0.5, "a": [1, 2], "b_scale": 2, "b": [0.3]}
    assert sl.logp(model, **point) == pytest.approx(expected)


@pytest.mark.parametrize(
    "source",
    ["-2**2", "2**-1", "2**3**2", "7 - 2 - 1", "-7 // 2 % 3", "1 + 2 * 3 / 4", "1e-3 + .5"],
)
def test_operators_bind_as_in_python(source):
    model = sl.parse(f"y ~ normal({source.replace('2**-', '2.0**-')}, 1)")(y=eval(source))
    assert sl.logp(model) == pytest.approx(stats.norm.logpdf(0))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_read_the_same_however_they_were_saved(tmp_path, encoding, newline):
    path = tmp_path / "model.slic"
    path.write_bytes(TEXT.replace("\n", newline).encode(encoding))
    assert str(sl.parse(path)) == str(sl.parse(TEXT))


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        ("y ~ nromal(0, 1)", 5, "Did you mean 'normal'"),
        ("y ~ normal(0 1)", 14, "comma"),
        ("y ~ normal(0, 1", 11, "never closed"),
        ("y ~ normal(0, 1))", 17, "not expected"),
        ("y ~ normal(0)", 5, "sigma"),
        ("y ~ normal(0, 1, lowr=0)", 5, "'lower'"),
        ("y = normal(0, 1)", 1, "needs a ~"),
        ("y = ~normal(0, 1)", 5, "between a name"),
        ("y ~ 3", 1, "needs a distribution"),
        ("y ~ normal(normal(0, 1), 1)", 5, "not a value"),
        ("y =", 4, "ends too soon"),
        ("y = 'north", 5, "closing quote"),
        ("y = a $ 2", 7, "'\\$'"),
        ("a = 2", 1, "twice"),
        ("y = _b", 5, "not defined"),
        ("y = np.exp(a)", 8, r"exp\(...\) alone"),
        ("y = a.__class__", 7, "no .__class__"),
        ("y = constant([[1], [2, 3]])", 5, "rectangular"),
        ("y = constant([1, null])", 5, "numbers alone"),
        ("y = scan(a, 0, a)", 5, "must be a step"),
        ("step _s(c, x) { return (c, c), x }", 17, "returns 2"),
        ("step _s(c, x) { z ~ flat(); return c, x }", 17, "only locals"),
        ("inf ~ flat()", 1, "backticks"),
        ("returns b", 9, "not a name"),
        ("model p { z = n }; y ~ p(m=1)", 20, "no 'm'"),
        ("y = " + "(" * 10_000 + "1" + ")" * 10_000, 205, "nested at most"),
        ("model p {" * 10_000, 1809, "nested at most"),
        ("y = constant(" + "[" * 10_000 + "]" * 10_000 + ")", 5, "rectangular"),
        ("model p { x = n }; y ~ " + "p(x ~ " * 199 + "flat()" + ")" * 199, 20, "too deeply"),
        ("y = " + "9" * 10_000, 5, "too large"),
        ("y = 1 # é".encode("latin-1"), 9, "UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_give_line_and_column(text, column, words):
    with pytest.raises(sl.ParseError, match=words) as caught:
        sl.parse((b"a = 1\n" if isinstance(text, bytes) else "a = 1\n") + text)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.line, error.column) == (2, column)
    assert f"line 2, column {column}" in str(error)
    assert len(str(error)) < 500


@pytest.mark.parametrize(
    "text",
    [
        "y = " + "-" * 10_000 + "x",
        "y = " + "x**" * 3_000 + "x",
        "y = " + "[" * 199 + "x" + "]" * 199,
        "model p {" * 199 + "y = 1" + "}; y ~ p()" * 199,
        "within p {" * 199 + "y = 1" + "}" * 199,
        "_a = [x, x]\n" + "_a = [_a, _a]\n" * 100 + "y = _a",
    ],
    ids=lambda text: text[:14],
)
def test_deep_text_that_is_allowed_needs_no_deep_recursion(text):
    printed = str(sl.parse(text))
    assert str(sl.parse(printed)) == printed


def test_submodels_that_double_are_refused_before_they_are_built():
    lines = [f"model p{k + 1} {{ a ~ p{k}(); b ~ p{k}() }}" for k in range(40)]
    with pytest.raises(sl.ParseError, match="at most"):
        sl.parse("\n".join(["model p0 { a = 1; b = 2 }", *lines]))


def test_mangled_text_is_read_or_refused():
    rng = np.random.default_rng(0)
    pieces = [*"()[]{}~=,.:'\"\\_`\n-0", "return ", "None", "a", "_decay", "effects()", "input "]
    refused = 0
    for _ in range(600):
        start, length = rng.integers(len(TEXT)), rng.integers(6)
        refused += 1
        with contextlib.suppress(sl.ParseError):
            text = str(sl.parse(TEXT[:start] + rng.choice(pieces) + TEXT[start + length :]))
            refused -= 1
            assert str(sl.parse(text)) == text
    assert 200 < refused < 600


def test_a_file_name_is_not_taken_for_text():
    with pytest.raises(sl.ModelError, match="Path"):
        sl.parse("models/radon.slic")


def test_text_can_be_parsed_inside_a_block():
    with sl.Model() as m:
        m.a = ~sl.parse("x ~ normal(mu, 1)")(mu=m.centre)
    assert "a ~ normal(centre, 1)" in str(m)
