import numpy as np
import pytest

from slicpy.arrays import data, evaluate, variable
from slicpy.arrays.demand import elements_read

z, scale = variable("z", (6, 2)), variable("scale", (2, 2))
rows = data(np.array([1, 4, 4]))


@pytest.mark.parametrize(
    ("output", "read"),
    [
        (np.exp(z)[rows, 0], [1, 4]),
        ((z @ scale)[rows].sum(axis=1), [1, 4]),
        ((scale @ z.T).T[rows], [1, 4]),
        (np.concatenate([z * scale[0], scale])[rows + 3], [4]),
        (z[2:4] + z[rows].sum(), [1, 2, 3, 4]),
        ((z - z.mean(axis=0))[rows], range(6)),
        (np.cumsum(z, axis=0)[rows], range(6)),
    ],
)
def test_elements_that_are_not_read_can_be_anything(output, read):
    mask = elements_read([output])[z]
    assert np.flatnonzero(mask.any(axis=1)).tolist() == list(read)
    values = {z: np.arange(12.0).reshape(6, 2), scale: np.array([[1.0, 2], [3, 4]])}
    spoilt = values | {z: np.where(mask, values[z], np.nan)}
    np.testing.assert_array_equal(evaluate([output], spoilt), evaluate([output], values))
