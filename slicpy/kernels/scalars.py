"""Writes a graph of scalars into a kernel that is built by hand."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from slicpy.arrays.array import Array
from slicpy.arrays.elementwise import KINDS, Elementwise
from slicpy.arrays.nodes import topological
from slicpy.errors import ModelError
from slicpy.native.builder import Value


def emit_scalars(outputs: Sequence[Array], leaves: Mapping[Array, Value]) -> list[Value]:
    """The values of elementwise outputs. Known nodes that are not among `leaves` are baked in."""
    code = next(iter(leaves.values())).code
    values = dict(leaves)
    for found in topological(outputs, lambda n: n in leaves or not n.inputs):
        if found in values:
            continue
        if isinstance(found.op, Elementwise):
            values[found] = found.op.llvm(*(values[child] for child in found.inputs))
        elif found.known and found.size == 1:
            values[found] = code.constant(found.value.item(), KINDS[found.dtype])
        elif found.size == 1 and found.op.name in ("reshape", "broadcast"):
            values[found] = values[found.inputs[0]]
        else:
            raise ModelError(f"{found!r} is not an elementwise function of the given scalars.")
    return [values[output] for output in outputs]
