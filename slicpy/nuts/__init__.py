"""The No-U-Turn sampler. It sees a model only as a compiled density and gradient.

Numba is imported by the first call that needs it, never by importing this package.
"""

from .chain import ChainResult, run_chain
from .compilation import compile_sampler, needs_compiling
from .diagnostics import screen
from .settings import NUTS
from .target import Retune, Target
from .warmup import Adaptation

__all__ = [
    "NUTS",
    "Adaptation",
    "ChainResult",
    "Retune",
    "Target",
    "compile_sampler",
    "needs_compiling",
    "run_chain",
    "screen",
]
