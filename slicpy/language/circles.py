"""Puts statements in order where an observation is read by what its own distribution needs."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping
from dataclasses import replace

from slicpy.arrays.nodes import rewrite
from slicpy.errors import ModelError
from slicpy.model.expr import REFERENCE, Expr
from slicpy.model.program import Statement, in_order


def untangled(
    statements: Mapping[str, Statement], outcomes: Collection[str] = ()
) -> dict[str, Statement]:
    """The statements in order. Data break a circle; any other circle is an error.

    On a circle, one of the `outcomes` can only be observed, and a value that is computed and then
    observed is read as what it is computed from.
    """
    try:
        return in_order(statements)
    except ModelError:
        pass
    import networkx as nx

    result = dict(statements)
    edges = [
        (n, name) for name, s in result.items() for n in s.mentions if not result[n].needs_data
    ]
    graph = nx.DiGraph(edges)
    for group in nx.strongly_connected_components(graph):
        circle = sorted(name for name in group if len(group) > 1 or graph.has_edge(name, name))
        for name in circle:
            statement = result[name]
            if statement.is_random and statement.value is not None:
                expand = functools.partial(_expanded, name, statement.value)
                result |= {
                    n: result[n].mapped(expand) for n in circle if name in result[n].mentions
                }
            elif statement.is_random and name in outcomes:
                result[name] = replace(statement, needs_data=True)
    return in_order(result)


def _expanded(name: str, value: Expr, expression: Expr) -> Expr:
    def rule(node: Expr) -> Expr | None:
        return value if node.op is REFERENCE and node.attrs[0] == name else None

    return rewrite([expression], rule)[0]
