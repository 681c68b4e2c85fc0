"""Export of a model as a Stan program.

`statements` walks the model and fills the blocks. `expressions` turns each expression into a
`Value`, by one of the `rules` or else through the array graph's `primitives`. `laws` does the
same for distributions, `terms` writes their densities and `draws` their draws. `layout` joins and
names it all.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from slicpy.language.model import Model, program_of

if TYPE_CHECKING:
    from slicpy.stan.program import StanProgram


def to_stan(model: Model) -> StanProgram:
    """The model as a Stan program with its data. Parameters are kept as they were written."""
    from slicpy.stan.program import StanProgram

    return StanProgram(program_of(model))
