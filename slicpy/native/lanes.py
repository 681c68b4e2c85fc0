"""Building blocks of the vector maths: polynomials, clamps, AVX-512 calls and rare cases."""

from __future__ import annotations

import re
from collections.abc import Sequence

from slicpy.native.builder import FLOAT, LANES, Builder, Operand, Value

# The builder names the first instruction of a text, so each of these opens with an idle one.
_SELDOM = '!prof !{!"branch_weights", i32 1, i32 9999}'
_PATCH_SCALAR = """freeze {rare}
br label %{at}.in
{at}.in:
br {rare}, label %{at}.fix, label %{at}.out, {seldom}
{at}.fix:
%{at}.new = call double @{symbol}({x})
br label %{at}.out
{at}.out:
%{at} = phi double [{usual.text}, %{at}.in], [%{at}.new, %{at}.fix]"""
_PATCH_LANES = """freeze {rare}
br label %{at}.in
{at}.in:
%{at}.lanes = bitcast {rare} to i{n}
%{at}.any = icmp ne i{n} %{at}.lanes, 0
br i1 %{at}.any, label %{at}.fix, label %{at}.out, {seldom}
{at}.fix:
%{at}.left = phi i{n} [%{at}.lanes, %{at}.in], [%{at}.rest, %{at}.fix]
%{at}.old = phi {usual.type} [{usual.text}, %{at}.in], [%{at}.new, %{at}.fix]
%{at}.lane = call i{n} @llvm.cttz.i{n}(i{n} %{at}.left, i1 true)
%{at}.x = extractelement {x}, i{n} %{at}.lane
%{at}.y = call double @{symbol}(double %{at}.x)
%{at}.new = insertelement {usual.type} %{at}.old, double %{at}.y, i{n} %{at}.lane
%{at}.below = add i{n} %{at}.left, -1
%{at}.rest = and i{n} %{at}.left, %{at}.below
%{at}.more = icmp ne i{n} %{at}.rest, 0
br i1 %{at}.more, label %{at}.fix, label %{at}.out
{at}.out:
%{at} = phi {usual.type} [{usual.text}, %{at}.in], [%{at}.new, %{at}.fix]"""


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Lowest order first. A long one is split by parity, which halves the chain of latencies."""
    if len(coefficients) < 7:
        return _horner(x, coefficients)
    square = x * x
    return _horner(square, coefficients[1::2]) * x + _horner(square, coefficients[::2])


def _horner(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.code.constant(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def at_least(x: Value, bound: Operand) -> Value:
    """One instruction; a NaN in `x` stays."""
    return (x < bound).select(bound, x)


def at_most(x: Value, bound: Operand) -> Value:
    return (x > bound).select(bound, x)


def has_avx512(x: Value) -> bool:
    return x.wide and "avx512f" in x.code.features


def int32(code: Builder, number: int) -> Value:
    return Value(code, str(number), "i32", False, 0)


def avx512(name: str, x: Value, *others: Value | int) -> Value:
    """A maskable AVX-512 instruction on all lanes. A Python integer is an immediate."""
    code = x.code
    operands = [int32(code, other) if isinstance(other, int) else other for other in others]
    all_lanes, current_rounding = Value(code, "-1", "i8", False, 0), int32(code, 4)
    symbol = f"llvm.x86.avx512.mask.{name}.pd.512"
    return code.call(symbol, x, *operands, x, all_lanes, current_rounding, wide=True)


def look_up(table: Sequence[float], index: Value) -> Value:
    """One of 16 numbers held in two AVX-512 registers, by the low four bits of `index`."""
    code = index.code
    low, high = (
        Value(code, f"<{', '.join(str(code.constant(n)) for n in half)}>", FLOAT, True, 0)
        for half in (table[:LANES], table[LANES:])
    )
    return code.call("llvm.x86.avx512.vpermi2var.pd.512", low, index, high, wide=True)


def patched(usual: Value, rare: Value, symbol: str, x: Value) -> Value:
    """`usual`, but in lanes where `rare` holds, the scalar C function `symbol` of `x`.

    The calls sit behind one branch that is almost never taken, so they cost little until needed.
    """
    code = usual.code
    code.declare(f"double @{symbol}(double) nounwind memory(none)")
    n = code.lanes
    code.declare(f"i{n} @llvm.cttz.i{n}(i{n}, i1)")
    name = ".".join([symbol, *(re.sub(r"\W", "", value.text) for value in (usual, rare, x))])
    template = _PATCH_LANES if usual.wide else _PATCH_SCALAR
    text = template.format(at=name, usual=usual, rare=rare, x=x, symbol=symbol, seldom=_SELDOM, n=n)
    placed = code.pure(text, FLOAT, usual.wide, usual, rare, x)
    return Value(code, f"%{name}", FLOAT, usual.wide, placed.depth)
