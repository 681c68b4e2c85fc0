"""The loop compiler: from an array graph to machine code."""

from slicpy.kernels.kernel import Instance, Kernel
from slicpy.kernels.scalars import emit_scalars

__all__ = ["Instance", "Kernel", "emit_scalars"]
