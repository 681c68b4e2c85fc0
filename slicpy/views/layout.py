"""Places boxes in layers, so that arrows point down and stay short."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

import networkx as nx
import numpy as np
from scipy.optimize import isotonic_regression

K = TypeVar("K", bound=Hashable)
Point = tuple[float, float]

GAP_ACROSS, GAP_DOWN = 22, 42
SWEEPS = 6


def arrange(sizes: Mapping[K, Point], edges: Iterable[tuple[K, K]]) -> tuple[dict[K, Point], Point]:
    """Each box's centre, and the width and height of the whole."""
    graph = _acyclic(sizes, edges)
    layers: list[list[K]] = _layers(graph)
    across = dict.fromkeys(sizes, 0.0)
    both_ways = {node: list(nx.all_neighbors(graph, node)) for node in graph}
    for sweep in range(SWEEPS):
        near = both_ways if sweep else graph
        for layer in layers if sweep % 2 else layers[::-1]:
            wanted = {n: _mean([across[other] for other in near[n]], across[n]) for n in layer}
            layer.sort(key=wanted.__getitem__)
            spread = _spread([wanted[n] for n in layer], [sizes[n][0] for n in layer])
            across.update(zip(layer, spread))

    left = min((across[n] - sizes[n][0] / 2 for n in sizes), default=0)
    right = max((across[n] + sizes[n][0] / 2 for n in sizes), default=0)
    centres: dict[K, Point] = {}
    top = 0.0
    for layer in layers:
        height = max(sizes[n][1] for n in layer)
        centres |= {n: (across[n] - left, top + height / 2) for n in layer}
        top += height + GAP_DOWN
    return centres, (right - left, max(top - GAP_DOWN, 0))


def _mean(values: list[float], otherwise: float) -> float:
    return sum(values) / len(values) if values else otherwise


def _acyclic(nodes: Iterable[K], edges: Iterable[tuple[K, K]]) -> nx.DiGraph:
    """On a circle, only the edges that follow the nodes' own order count."""
    place = {node: number for number, node in enumerate(nodes)}
    graph = nx.DiGraph()
    graph.add_nodes_from(place)
    graph.add_edges_from(edges)
    groups = nx.strongly_connected_components(graph)
    circle = {node: number for number, group in enumerate(groups) for node in group}
    backward = [(a, b) for a, b in graph.edges if circle[a] == circle[b] and place[a] >= place[b]]
    graph.remove_edges_from(backward)
    return graph


def _layers(graph: nx.DiGraph) -> list[list[K]]:
    """Each node goes just above its highest reader, so that priors sit beside their use."""
    generations = list(nx.topological_generations(graph))
    depth = {node: number for number, nodes in enumerate(generations) for node in nodes}
    for node in reversed(list(depth)):
        depth[node] = min((depth[reader] - 1 for reader in graph[node]), default=depth[node])
    layers: list[list[K]] = [[] for _ in generations]
    for node in graph:
        layers[depth[node]].append(node)
    return layers


def _spread(wanted: list[float], widths: list[float]) -> list[float]:
    """The centres nearest to `wanted` at which the boxes, in this order, do not touch."""
    if len(wanted) == 1:
        return wanted
    offsets = np.cumsum(np.add(widths, GAP_ACROSS)) - np.divide(widths, 2)
    return (isotonic_regression(wanted - offsets).x + offsets).tolist()
