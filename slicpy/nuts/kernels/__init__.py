"""The sampler's Numba code. It works on raw addresses: no allocation, no reference counts."""
