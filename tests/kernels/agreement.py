"""Compares a kernel with NumPy's evaluation of the same graph."""

import numpy as np

from slicpy.arrays import evaluate, gradient
from slicpy.kernels import Kernel


def assert_agrees(values, outputs, processor=None, tolerance=1e-10):
    """A second run must not see what the first, on other numbers, left in the workspace."""
    kernel = Kernel(list(values), outputs, processor)
    instance = kernel.instance()
    instance(*(np.nan if leaf.dtype is float else 0 for leaf in values))
    found, expected = instance(*values.values()), evaluate(outputs, values)
    for output, got, wanted in zip(outputs, found, expected, strict=True):
        assert (got.shape, got.dtype) == (output.shape, np.dtype(output.dtype))
        if output.dtype is float:
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1.0)
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance * scale)
        else:
            np.testing.assert_array_equal(got, wanted)
    return kernel


def assert_gradient_agrees(values, result, processor=None, tolerance=1e-10):
    total = np.sin(result).sum() if result.shape else result
    slopes = gradient(total, [leaf for leaf in values if leaf.dtype is float])
    return assert_agrees(values, [result, *slopes], processor, tolerance)
