"""Turns the Numba functions into one object file that stands without Numba."""

import numba

from slicpy.native import jit

from .iterate import fisher_scales, iterate
from .screening import screen_columns

FUNCTIONS = {function.__name__: function for function in (iterate, fisher_scales, screen_columns)}

# A Numba function takes places for its result and for an exception. Ours raise none.
WRAPPER = """
declare i32 @"{symbol}"(ptr, ptr, {arguments})
define i64 @{name}({arguments}) {{
  %result = alloca i64
  %exception = alloca ptr
  call i32 @"{symbol}"(ptr %result, ptr %exception, {arguments})
  %value = load i64, ptr %result
  ret i64 %value
}}
"""


def export(arities: dict[str, int]) -> bytes:
    """Machine code with a C function `int64 name(int64, ...)` for each name."""
    texts = [text for name, arity in arities.items() for text in _assembly(name, arity)]
    with jit.parsed(*texts) as module:
        return jit.emit_object(module)


def _assembly(name: str, arity: int) -> tuple[str, str]:
    function, signature = FUNCTIONS[name], (numba.int64,) * arity
    function.compile(signature)
    compiled = function.overloads[signature]
    arguments = ", ".join(f"i64 %a{index}" for index in range(arity))
    wrapper = WRAPPER.format(name=name, symbol=compiled.fndesc.mangled_name, arguments=arguments)
    return compiled.library.get_llvm_str(), wrapper
