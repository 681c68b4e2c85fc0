"""Numba intrinsics: raw memory, packs of numbers for SIMD, and the call into a model's kernel.

Explicit packs compile faster than loops left to the vectoriser, need no remainder loops, and fix
the order of every sum. LLVM splits them to fit any CPU.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ..layout import CHAIN, LANES, STATS

DOUBLE, WORD, INT = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
VECTOR = ir.VectorType(DOUBLE, LANES)
FUSE = ("contract",)

# For functions that allocate nothing, raise nothing, and that only compiled code calls.
OPTIONS: Any = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}
internal: Any = njit(**OPTIONS)
inlined: Any = njit(forceinline=True, **OPTIONS)


class Pack(types.Type):
    """`LANES` float64 numbers, with elementwise + - * /."""

    def __init__(self) -> None:
        super().__init__("slicpy.Pack")


@register_model(Pack)
class PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Pack) -> None:
        super().__init__(manager, numba_type, VECTOR)


pack, real, word = Pack(), types.float64, types.int64


def instruction(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes `emit(builder, *values)` callable from Numba code, without the builder."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            result = emit(builder, *values)
            return context.get_dummy_value() if signature.return_type == types.void else result

        typed = signature, generate
        by_arity = [
            lambda context, a: typed,
            lambda context, a, b: typed,
            lambda context, a, b, c: typed,
            lambda context, a, b, c, d: typed,
        ]
        return intrinsic(by_arity[len(signature.args) - 1])

    return define


def _pointer(builder: Any, address: Any, index: Any, element: ir.Type) -> Any:
    start = builder.inttoptr(address, DOUBLE.as_pointer())
    return builder.bitcast(builder.gep(start, [index]), element.as_pointer())


def _call(builder: Any, name: str, result: ir.Type, *values: Any) -> Any:
    prototype = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), values)


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT, len(lanes))(lanes))


def _repeat(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, INT(0))
    return _shuffle(builder, single, [0] * LANES)


def _first_lanes(builder: Any, count: Any) -> Any:
    lanes = ir.VectorType(WORD, LANES)(list(range(LANES)))
    return builder.icmp_signed("<", lanes, _repeat(builder, count))


@instruction(real(word, word))
def read(builder: Any, address: Any, index: Any) -> Any:
    return builder.load(_pointer(builder, address, index, DOUBLE))


@instruction(types.void(word, word, real))
def write(builder: Any, address: Any, index: Any, value: Any) -> None:
    builder.store(value, _pointer(builder, address, index, DOUBLE))


@instruction(word(word))
def read_shared(builder: Any, address: Any) -> Any:
    """An int64 that another thread writes."""
    return builder.load_atomic(builder.inttoptr(address, WORD.as_pointer()), "monotonic", 8)


@instruction(types.void(word, word))
def write_shared(builder: Any, address: Any, value: Any) -> None:
    builder.store_atomic(value, builder.inttoptr(address, WORD.as_pointer()), "monotonic", 8)


@instruction(pack(word, word))
def load(builder: Any, address: Any, index: Any) -> Any:
    return builder.load(_pointer(builder, address, index, VECTOR), align=8)


@instruction(types.void(word, word, pack))
def store(builder: Any, address: Any, index: Any, value: Any) -> None:
    builder.store(value, _pointer(builder, address, index, VECTOR), align=8)


@instruction(pack(word, word, word))
def load_within(builder: Any, address: Any, index: Any, size: Any) -> Any:
    """Loads from an array without padding; lanes past its `size` are zero."""
    pointer, left = _pointer(builder, address, index, VECTOR), builder.sub(size, index)
    result = cgutils.alloca_once(builder, VECTOR)
    with builder.if_else(builder.icmp_signed(">=", left, WORD(LANES))) as (whole, part):
        with whole:
            builder.store(builder.load(pointer, align=8), result)
        with part:
            name, mask = f"llvm.masked.load.v{LANES}f64.p0", _first_lanes(builder, left)
            builder.store(_call(builder, name, VECTOR, pointer, INT(8), mask, VECTOR(None)), result)
    return builder.load(result)


@instruction(types.void(word, word, word, pack))
def store_within(builder: Any, address: Any, index: Any, size: Any, value: Any) -> None:
    """Stores to an array without padding, dropping lanes past its `size`."""
    pointer, left = _pointer(builder, address, index, VECTOR), builder.sub(size, index)
    with builder.if_else(builder.icmp_signed(">=", left, WORD(LANES))) as (whole, part):
        with whole:
            builder.store(value, pointer, align=8)
        with part:
            name, mask = f"llvm.masked.store.v{LANES}f64.p0", _first_lanes(builder, left)
            _call(builder, name, ir.VoidType(), value, pointer, INT(8), mask)


@instruction(pack(real))
def spread(builder: Any, value: Any) -> Any:
    return _repeat(builder, value)


@instruction(real(pack))
def total(builder: Any, vector: Any) -> Any:
    size = LANES
    while size > 1:
        size //= 2
        low, high = list(range(size)), list(range(size, 2 * size))
        vector = builder.fadd(_shuffle(builder, vector, low), _shuffle(builder, vector, high))
    return builder.extract_element(vector, INT(0))


@instruction(real(pack, word))
def lane(builder: Any, vector: Any, index: Any) -> Any:
    return builder.extract_element(vector, index)


@instruction(pack(pack))
def magnitude(builder: Any, vector: Any) -> Any:
    return _call(builder, f"llvm.fabs.v{LANES}f64", VECTOR, vector)


@instruction(pack(pack))
def root(builder: Any, vector: Any) -> Any:
    return _call(builder, f"llvm.sqrt.v{LANES}f64", VECTOR, vector)


@instruction(pack(pack, pack, pack, pack))
def if_less(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """By lane; a NaN on either side gives `otherwise`."""
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


@instruction(word(word))
def count_ones(builder: Any, value: Any) -> Any:
    return builder.ctpop(value)


@instruction(types.void(word, word))
def call_kernel(builder: Any, address: Any, table: Any) -> None:
    prototype = ir.FunctionType(ir.VoidType(), [WORD.as_pointer()])
    kernel = builder.inttoptr(address, prototype.as_pointer())
    builder.call(kernel, [builder.inttoptr(table, WORD.as_pointer())])


def _define_operator(name: str, *spellings: Any) -> None:
    def typer(left: Any, right: Any) -> Any:
        return pack if left == right == pack else None

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return getattr(builder, name)(*values, flags=FUSE)

    for spelling in spellings:
        type_callable(spelling)(lambda context: typer)
        lower_builtin(spelling, Pack, Pack)(generate)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub)
_define_operator("fmul", operator.mul)
_define_operator("fdiv", operator.truediv)


def _records(dtype: np.dtype) -> Any:
    """An instruction that gives a row of the array of `dtype` at an address."""
    pointer = ir.ArrayType(ir.IntType(8), dtype.itemsize).as_pointer()
    return instruction(from_dtype(dtype)(word, word))(
        lambda builder, address, index: builder.gep(builder.inttoptr(address, pointer), [index])
    )


chain_at, stats_at = _records(CHAIN), _records(STATS)
