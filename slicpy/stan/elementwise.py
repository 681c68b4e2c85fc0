"""Elementwise operations: Stan's operators, its functions, and the library's for what it lacks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from slicpy.arrays.elementwise import Elementwise
from slicpy.errors import ModelError
from slicpy.stan import library
from slicpy.stan.code import (
    Code,
    Index,
    Kind,
    Level,
    NeedsLoop,
    call,
    conditional,
    filled,
    infix,
    listed,
    of_whole,
    open_lengths,
)
from slicpy.stan.movement import broadcast, spread
from slicpy.stan.sizes import Whole
from slicpy.stan.values import FUNCTION, OPERATOR, Value, as_integer, as_real, of_size
from slicpy.stan.writer import Writer

Form = Callable[..., Code]

TESTS = {
    "less": ("<", Level.COMPARISON),
    "less_equal": ("<=", Level.COMPARISON),
    "greater": (">", Level.COMPARISON),
    "greater_equal": (">=", Level.COMPARISON),
    "equal": ("==", Level.COMPARISON),
    "not_equal": ("!=", Level.COMPARISON),
    "logical_xor": ("!=", Level.COMPARISON),
    "logical_and": ("&&", Level.AND),
    "logical_or": ("||", Level.OR),
}
IDENTITIES = ("frozen", "provable")
LAZY = ("where", "masked_multiply", "select")  # all but their first argument may go unused
VECTORISED_PAIRS = ("pow", "fmax", "fmin")

ON_SIZES: dict[str, Callable[..., Whole]] = {
    "add": Whole.__add__,
    "subtract": Whole.__sub__,
    "multiply": Whole.__mul__,
    "negative": lambda a: a * -1,
    "square": lambda a: a * a,
}
ON_INTS = {
    "abs": "abs",
    "maximum": "max",
    "minimum": "min",
    "floor_divide": "int_floor_divide",
    "remainder": "int_remainder",
    "sign": "int_sign",
}


def _joint_kind(*codes: Code) -> Kind:
    return max((code.kind for code in codes), key=lambda kind: kind.value)


def _floating(a: Code, b: Code) -> tuple[Code, Code]:
    """Operands whose product or quotient Stan does not take in ints."""
    if _joint_kind(a, b) is not Kind.INT:
        return a, b
    is_literal = [code.whole is not None and code.whole.constant is not None for code in (a, b)]
    if is_literal[0]:
        return Code(f"{a}.0", Kind.REAL, a.level), b
    if is_literal[1]:
        return a, Code(f"{b}.0", Kind.REAL, b.level)
    return infix(Code("1.0", Kind.REAL), "*", a, Level.PRODUCT, Kind.REAL), b


def _product(a: Code, b: Code) -> Code:
    a, b = _floating(a, b)
    operator = "*" if a.is_scalar or b.is_scalar else ".*"
    return infix(a, operator, b, Level.PRODUCT, _joint_kind(a, b))


def _quotient(a: Code, b: Code) -> Code:
    a, b = _floating(a, b)
    return infix(a, "/" if b.is_scalar else "./", b, Level.PRODUCT, _joint_kind(a, b))


def _scaled_matrix(a: Code, b: Code) -> Code | None:
    """A product that broadcasts a column or a row."""
    by_kind = {a.kind: a, b.kind: b}
    column, row, matrix = map(by_kind.get, (Kind.VECTOR, Kind.ROW, Kind.MATRIX))
    if column and row:
        return infix(column, "*", row, Level.PRODUCT, Kind.MATRIX)
    if matrix and column:
        return call("diag_pre_multiply", column, matrix, kind=Kind.MATRIX)
    return call("diag_post_multiply", matrix, row, kind=Kind.MATRIX) if matrix and row else None


def _function(name: str) -> Form:
    def form(*codes: Code) -> Code:
        kind = _joint_kind(*codes)
        return call(name, *codes, kind=Kind.REAL if kind is Kind.INT and name != "abs" else kind)

    return form


def _power(x: Code, p: Code) -> Code:
    special = {"2": "square", "0.5": "sqrt", "-0.5": "inv_sqrt", "-1": "inv"}.get(p.text)
    return _function(special)(x) if special else _function("pow")(x, p)


def _choice(condition: Code, a: Code, b: Code) -> Code:
    test, first = condition.within(Level.OR), a.within(Level.OR)
    return Code(f"{test} ? {first} : {b}", _joint_kind(a, b), Level.CHOICE)


def _is_zero(a: Code) -> Code:
    return infix(a, "==", Code("0", Kind.INT), Level.COMPARISON, Kind.INT)


def _test(operator: str, level: Level) -> Form:
    return lambda a, b: infix(a, operator, b, level, Kind.INT)


VECTORISED: dict[str, Form] = {
    "add": lambda a, b: infix(a, "+", b, Level.SUM, _joint_kind(a, b)),
    "subtract": lambda a, b: infix(a, "-", b, Level.SUM, _joint_kind(a, b)),
    "multiply": _product,
    "divide": _quotient,
    "negative": lambda a: Code(f"-{a.within(Level.ATOM)}", a.kind, Level.SIGN),
    "power": _power,
    "floor_divide": lambda a, b: _function("floor")(_quotient(a, b)),
}
SCALAR: dict[str, Form] = {
    **{name: _test(*spelling) for name, spelling in TESTS.items()},
    "logical_not": lambda a: Code(f"!{a.within(Level.ATOM)}", Kind.INT, Level.SIGN),
    "to_bool": lambda a: infix(a, "!=", Code("0", Kind.INT), Level.COMPARISON, Kind.INT),
    "where": _choice,
    "masked_multiply": lambda a, b: _choice(_is_zero(a), Code("0", Kind.INT), _product(a, b)),
    "log_ndtr": lambda z: conditional("std_normal_lcdf", z),
}


def _real_form(name: str, stan: str | None, arity: int) -> tuple[Form, bool]:
    """How to write it, and whether that works on vectors and matrices."""
    if name in VECTORISED or name in SCALAR:
        return (VECTORISED | SCALAR)[name], name in VECTORISED
    if stan:
        return _function(stan), arity == 1 or stan in VECTORISED_PAIRS
    own = name.replace("_cdf", "_mass")  # Stan has rules of its own for names that end in _cdf
    if own in library.functions():
        return _function(own), False
    raise ModelError(f"Stan has nothing that computes {name}.")


def _int_form(name: str) -> Form:
    if name in ON_SIZES:
        return lambda *codes: of_whole(ON_SIZES[name](*(code.as_whole() for code in codes)))
    return SCALAR.get(name) or (lambda *codes: call(ON_INTS[name], *codes, kind=Kind.INT))


def _mapped(
    w: Writer, name: str, form: Form, is_vectorised: bool, operands: Sequence[Value], dtype: type
) -> Value:
    shape = w.sizes.broadcast([operand.shape for operand in operands])
    aligned = [(broadcast if name in LAZY else spread)(w, one, shape) for one in operands]

    def at(index: Index) -> Code:
        codes = [operand.at(index) for operand in aligned]
        kinds = {code.kind for code in codes if not code.is_scalar}
        if kinds and not is_vectorised:
            raise NeedsLoop
        if len(kinds) < 2:
            return form(*codes)
        if name == "multiply" and (scaled := _scaled_matrix(*codes)):
            return scaled
        return form(*(c if c.is_scalar else filled(c, open_lengths(index)) for c in codes))

    is_operator = name in (*ON_SIZES, *TESTS, "divide", "where", "logical_not", "to_bool")
    cost = sum(operand.cost for operand in operands) + (OPERATOR if is_operator else FUNCTION)
    widest = max(operands, key=lambda operand: (operand.ndim, operand.hint != "constant"))
    stem = widest.hint.removesuffix("_term")
    hint = f"{stem}_term" if is_operator else f"{name}_{stem}"
    if name == "equal" and not operands[1].shape and operands[1].at(()).text.isdigit():
        hint = f"{stem}_is_{operands[1].at(())}"
    known = all(operand.known for operand in operands)
    return Value(shape, dtype, at, known, cost, hint, origin=(name, tuple(operands)))


def _stable_log(name: str, x: Value) -> tuple[str, Value] | None:
    """Stan's own function for a logarithm that would round or overflow as it was written."""
    inner, operands = x.origin
    if name == "log" and inner in ("add", "subtract"):
        ones = [not one.shape and one.at(()).text == "1" for one in operands]
        if inner == "subtract" and ones[0]:
            return _stable_log("log1m", operands[1]) or ("log1m", operands[1])
        return _stable_log("log1p", operands[ones[0]]) if inner == "add" and any(ones) else None
    if (name, inner) == ("log1p", "negative"):
        return _stable_log("log1m", operands[0]) or ("log1m", operands[0])
    found = {
        ("log", "expit"): "log_inv_logit",
        ("log", "ndtr"): "log_ndtr",
        ("log1m", "expit"): "log1m_inv_logit",
        ("log1p", "exp"): "log1p_exp",
    }.get((name, inner))
    return (found, operands[0]) if found else None


def _exponents(operands: Sequence[Value]) -> list[Value]:
    """The operands of a `logaddexp`, with those of any that it holds."""
    nested = [one.origin[1] if one.origin[0] == "logaddexp" else [one] for one in operands]
    return [term for terms in nested for term in terms]


def _on_reals(w: Writer, name: str, stan: str | None, operands: Sequence[Value]) -> Value:
    if stable := _stable_log(name, operands[0]):
        name, stan, operands = stable[0], stable[0], stable[1:]
    if name == "logaddexp" and len(terms := _exponents(operands)) > 2:
        # Nested calls have no gradient where both terms of an inner one are minus infinity.
        return _mapped(
            w, name, lambda *codes: call("log_sum_exp", listed(codes)), False, terms, float
        )
    return _mapped(w, name, *_real_form(name, stan, len(operands)), operands, float)


def by_name(w: Writer, stan: str, x: Value) -> Value:
    """One of Stan's functions of one real number."""
    return _on_reals(w, stan, stan, [x])


def cast(w: Writer, value: Value, dtype: type) -> Value:
    if value.dtype is dtype or dtype is float:
        return as_real(value) if dtype is float else value
    if dtype is bool:
        return _mapped(w, "to_bool", SCALAR["to_bool"], False, [as_real(value)], bool)
    if value.dtype is bool:
        return replace(value, dtype=int)
    return value.integers or as_integer(by_name(w, "trunc", value))


def elementwise(w: Writer, op: Elementwise, *operands: Value) -> Value:
    dtypes, dtype = op.typing(operands)  # type: ignore[arg-type]
    if op.name in IDENTITIES or op.name.startswith("to_") or op.name == "in_range":
        return cast(w, operands[0], dtype)
    sizes = [operand.size for operand in operands]
    if op.name in ON_SIZES and all(sizes):
        return of_size(ON_SIZES[op.name](*sizes))
    if op.name == "add" and sizes[0] == Whole.of(0):  # as Python's sum starts
        return cast(w, operands[1], dtype)
    typed = [cast(w, operand, wanted) for operand, wanted in zip(operands, dtypes)]
    reals = [one if one.dtype is bool else as_real(one) for one in typed]
    if dtype is bool:
        return _mapped(w, op.name, SCALAR[op.name], False, reals, bool)
    result = _on_reals(w, op.name, op.stan, reals)
    if dtype is float:
        return result
    return replace(_mapped(w, op.name, _int_form(op.name), False, typed, int), reals=result)
