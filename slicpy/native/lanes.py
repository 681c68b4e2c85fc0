"""Building blocks of the vector maths: polynomials, clamps, AVX-512 calls and rare cases."""

from __future__ import annotations

from collections.abc import Sequence

from slicpy.native.builder import FLOAT, LANES, Operand, Value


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


def avx512(name: str, x: Value, *others: Value | int) -> Value:
    """A maskable AVX-512 instruction on all lanes. A Python integer is an immediate."""

    def integer(number: int, kind: str) -> Value:
        return Value(x.code, str(number), kind, False, 0)

    operands = [integer(other, "i32") if isinstance(other, int) else other for other in others]
    all_lanes, current_rounding = integer(-1, "i8"), integer(4, "i32")
    symbol = f"llvm.x86.avx512.mask.{name}.pd.512"
    return x.code.call(symbol, x, *operands, x, all_lanes, current_rounding, wide=True)


def look_up(table: Sequence[float], index: Value) -> Value:
    """One of 16 numbers held in two AVX-512 registers, by the low four bits of `index`."""
    code = index.code
    low, high = (
        Value(code, f"<{', '.join(str(code.constant(n)) for n in half)}>", FLOAT, True, 0)
        for half in (table[:LANES], table[LANES:])
    )
    return code.call("llvm.x86.avx512.vpermi2var.pd.512", low, index, high, wide=True)


def patched(usual: Value, rare: Value, symbol: str, *operands: Value) -> Value:
    """`usual`, but in lanes where `rare` holds, a scalar C function of the operands.

    The calls sit behind one branch that is almost never taken, so they cost nothing until needed.
    """
    code = usual.code
    wide = usual.wide
    usual, rare = usual.widen(), rare.widen()
    operands = tuple(operand.widen() for operand in operands)
    types = ", ".join(FLOAT for _ in operands)
    code._declarations[f"declare double @{symbol}({types}) nounwind memory(none)"] = None
    name = f"patch.{usual.text[1:]}.{rare.text[1:]}"
    at = f"%{name}"
    lines = [
        f"bitcast {rare} to i{LANES}",
        f"br label {at}.in\n{name}.in:",
        f"{at}.lanes = bitcast {rare} to i{LANES}",
        f"{at}.any = icmp ne i{LANES} {at}.lanes, 0",
        f'br i1 {at}.any, label {at}.fix, label {at}.out, !prof !{{!"branch_weights", i32 1, i32 9999}}',
        f"{name}.fix:",
        f"{at}.left = phi i{LANES} [{at}.lanes, {at}.in], [{at}.rest, {at}.fix]",
        f"{at}.old = phi {usual.type} [{usual.text}, {at}.in], [{at}.new, {at}.fix]",
        f"{at}.lane = call i{LANES} @llvm.cttz.i{LANES}(i{LANES} {at}.left, i1 true)",
        *(f"{at}.x{i} = extractelement {x}, i{LANES} {at}.lane" for i, x in enumerate(operands)),
        f"{at}.y = call double @{symbol}({', '.join(f'double {at}.x{i}' for i in range(len(operands)))})",
        f"{at}.new = insertelement {usual.type} {at}.old, double {at}.y, i{LANES} {at}.lane",
        f"{at}.below = add i{LANES} {at}.left, -1",
        f"{at}.rest = and i{LANES} {at}.left, {at}.below",
        f"{at}.more = icmp ne i{LANES} {at}.rest, 0",
        f"br i1 {at}.more, label {at}.fix, label {at}.out",
        f"{name}.out:",
        f"{at} = phi {usual.type} [{usual.text}, {at}.in], [{at}.new, {at}.fix]",
    ]
    code._declarations[f"declare i{LANES} @llvm.cttz.i{LANES}(i{LANES}, i1)"] = None
    placed = code.pure("\n".join(lines), FLOAT, True, usual, rare, *operands)
    result = Value(code, at, FLOAT, True, placed.depth)
    return result if wide else result.lane(0)
