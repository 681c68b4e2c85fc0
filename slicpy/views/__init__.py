"""Ways of looking at a model: a table of its names, and its graph with a picture."""

from __future__ import annotations

from typing import TYPE_CHECKING

from slicpy.language.model import Model, program_of
from slicpy.views.explanation import Explanation, explain

if TYPE_CHECKING:
    from slicpy.views.network import ModelGraph

__all__ = ["Explanation", "explain", "graph"]


def graph(model: Model) -> ModelGraph:
    """A `networkx.DiGraph` of the named variables, with an edge to each from those that it reads.

    A notebook shows it as a picture, and `.save("model.svg")` writes that to a file.
    """
    from slicpy.views.network import graph_of

    return graph_of(program_of(model))
