import numpy as np
import pytest

from slicpy.native import jit


class EightLanes(jit.Processor):
    """The loops of an AVX-512 machine, in instructions that any machine has."""

    lanes = 8


@pytest.fixture(params=["host", "generic", "eight lanes"])
def processor(request):
    return {
        "host": jit.host(),
        "generic": jit.Processor("generic"),
        "eight lanes": EightLanes("generic"),
    }[request.param]


@pytest.fixture
def rng():
    return np.random.default_rng(1)
