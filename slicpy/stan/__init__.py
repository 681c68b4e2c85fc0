"""Export of a model as a Stan program.

`statements` walks the model and fills the blocks. `expressions` turns each expression into a
`Value`, by one of the `rules` or else through the array graph's `primitives`. `laws`, `terms` and
`draws` do the same for distributions, and `layout` joins and names it all.
"""

from slicpy.stan.program import StanProgram, to_stan

__all__ = ["StanProgram", "to_stan"]
