"""The graph of a model's named variables."""

from __future__ import annotations

import os
from pathlib import Path

import networkx as nx

from slicpy.model.distribution import Distribution
from slicpy.model.expr import Expr, references
from slicpy.model.program import SHAPE_ONLY, Program, Statement
from slicpy.views.facts import facts_of
from slicpy.views.picture import svg


class ModelGraph(nx.DiGraph):
    """A `DiGraph` that can draw itself; so can its subgraphs.

    A node has `activity`, `role`, `shape`, `axes`, `distribution`, `constraint` and `within` (its
    submodels). An edge has `size_only`: whether its source gives no more than a size or labels.
    """

    def to_svg(self) -> str:
        return svg(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture as SVG."""
        if Path(path).suffix.lower() != ".svg":
            raise ValueError(f"The picture is SVG, so '{path}' should end in .svg.")
        Path(path).write_text(self.to_svg(), encoding="utf-8")

    def _repr_svg_(self) -> str:
        return self.to_svg()


def graph_of(program: Program) -> ModelGraph:
    """The slices of a name are part of its node. An intervention cuts the edges into its name."""
    graph, facts = ModelGraph(), facts_of(program)
    for name, statement in program.statements.items():
        attributes = facts[name]._asdict() | {"within": statement.within}
        del attributes["name"]
        if name != statement.variable:
            attributes = {key: attributes[key] for key in ("role", "distribution", "constraint")}
        graph.add_node(statement.variable, **attributes)
    for name, statement in program.statements.items():
        if name in program.intervened:
            continue
        values = _values_read(statement)
        for source in statement.reads:
            if source != statement.variable:
                graph.add_edge(source, statement.variable, size_only=source not in values)
    return graph


def _values_read(statement: Statement) -> set[str]:
    """The names that it reads for more than a size."""

    def is_size(node: Expr) -> bool:
        return node.op.name in (*SHAPE_ONLY, "levels", "contrasts")

    roots = [] if statement.value is None else [statement.value]
    if isinstance(law := statement.distribution, Distribution):
        roots.append(law.with_arguments(*law.arguments()[0], n=None))
    return {node.attrs[0] for node in references(roots, is_size)}
