"""Draws a model's graph as SVG: colours for activities, and a plate for each shared axis."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from slicpy.errors import printable
from slicpy.passes.activity import Activity
from slicpy.views.layout import arrange

COLOURS = {
    Activity.DATA: "#d9d9d9",
    Activity.TRANSFORMED_DATA: "#f5f5f5",
    Activity.PARAMETER: "#8fc1e9",
    Activity.TRANSFORMED_PARAMETER: "#d8eaf8",
    Activity.GENERATED_QUANTITY: "#fbd9a5",
}
INK, FAINT = "#222222", "#666666"
MARGIN, PADDING, CAPTION, LEGEND = 16, 14, 14, 30
BENDS = (0, 25, -25, 50, -50, 90, -90, 140, -140, 220, -220)
MOST_ROUTED = 200  # nodes; with more, arrows are straight
_ALONG = np.linspace(0, 1, 200)[:, None]


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


def svg(graph: nx.DiGraph) -> str:
    # A plate's label already names the column that gave its size.
    sized = graph.edges(data="size_only")
    edges = [(a, b) for a, b, size_only in sized if not (size_only and graph.nodes[a].get("axes"))]
    boxes, plates, (width, height) = place(graph, edges)
    legend, legend_width = _legend(graph, height + LEGEND)
    obstacles = np.array(list(boxes.values()) if len(boxes) <= MOST_ROUTED else []).reshape(-1, 4)
    routes = [_route(boxes[a], boxes[b], obstacles) for a, b in edges]
    reach = [x for route in routes for x in route[:, 0]]
    left, right = min([0, *reach]) - MARGIN, max([width, legend_width, *reach]) + MARGIN
    size = right - left, height + LEGEND + 2 * MARGIN
    frame = {"x": left, "y": -MARGIN, "width": size[0], "height": size[1]}
    parts = [
        _tag("rect", **frame, fill="white"),
        *(_rectangle(box, rx=6, fill="none", stroke="#999999") for box in plates.values()),
        *(_arrow(route, graph.edges[e].get("size_only")) for e, route in zip(edges, routes)),
        *(_plate_label(label, box) for label, box in plates.items()),
        *(_node(name, graph.nodes[name], box) for name, box in boxes.items()),
        *legend,
    ]
    return _tag(
        "svg",
        "\n".join(["", *parts, ""]),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=" ".join(f"{number:.1f}" for number in frame.values()),
        width=size[0],
        height=size[1],
        font_family="Helvetica, Arial, DejaVu Sans, sans-serif",
    )


def place(
    graph: nx.DiGraph, edges: list[tuple[str, str]]
) -> tuple[dict[str, Box], dict[str, Box], tuple[float, float]]:
    """The boxes of the nodes and of the plates. Each plate is laid out, and then placed whole."""
    sizes = {name: _size(name, node) for name, node in graph.nodes.items()}
    group = {n: (True, axes[0]) if axes else (False, n) for n, axes in graph.nodes(data="axes")}
    members: dict[tuple[bool, str], dict[str, tuple[float, float]]] = {}
    for name, key in group.items():
        members[key] = members.pop(key, {})  # A plate comes where its last member does.
        members[key][name] = sizes[name]
    inner: dict[tuple[bool, str], list[tuple[str, str]]] = {key: [] for key in members}
    for a, b in edges:
        if group[a] == group[b]:
            inner[group[a]].append((a, b))

    offsets = dict.fromkeys(graph, (0.0, 0.0))
    outer = {}
    for key, own in members.items():
        is_plate, label = key
        if not is_plate:
            outer[key] = own[label]
            continue
        centres, (width, height) = arrange(own, inner[key])
        offsets |= {n: (x - width / 2, y - (height + CAPTION) / 2) for n, (x, y) in centres.items()}
        outer[key] = max(width, _width(label, 11)) + 2 * PADDING, height + CAPTION + 2 * PADDING
    places, whole = arrange(outer, [(group[a], group[b]) for a, b in edges])
    boxes = {n: Box._make([*np.add(places[group[n]], offsets[n]), *sizes[n]]) for n in graph}
    return boxes, {key[1]: Box(*places[key], *outer[key]) for key in outer if key[0]}, whole


def _caption(node: Mapping[str, Any]) -> str:
    role, family, axes = node.get("role"), node.get("distribution"), node.get("axes", ())
    words = [f"~ {family}"] if family and role != "set by do" else []
    words += [role] if role in ("pinned", "set by do", "unbound", "factor") else []
    return ", ".join(words + ([f"({', '.join(axes)})"] if len(axes) > 1 else []))


def _width(text: str, size: float) -> float:
    """A generous guess, since the viewer chooses the font."""
    wide = sum(unicodedata.east_asian_width(c) in "WF" or c in "mwMW" for c in text)
    return size * (0.6 * len(text) + 0.4 * wide)


def _size(name: str, node: Mapping[str, Any]) -> tuple[float, float]:
    caption = _caption(node)
    return max(_width(str(name), 13), _width(caption, 10), 20) + 24, 40 if caption else 28


def _route(start: Box, end: Box, obstacles: np.ndarray) -> np.ndarray:
    """Points from rim to rim, on the least bent curve that crosses the fewest other boxes."""
    a, b = np.array(start[:2]), np.array(end[:2])
    normal = (b - a)[::-1] * (1, -1) / np.hypot(*(b - a))
    best: tuple[float, np.ndarray] = np.inf, a
    for bend in BENDS:
        curve = a + _ALONG * (b - a) + 4 * _ALONG * (1 - _ALONG) * bend * normal
        curve = curve[~_inside(curve, np.array([start, end]), 1).any(axis=1)]
        crossed = _inside(curve, obstacles, -1).any(axis=0).sum()
        if crossed < best[0] and len(curve) > 1:
            best = crossed, curve
        if best[0] == 0:
            break
    curve = best[1] if best[1].ndim == 2 else np.array([a, b])
    return curve[[0, len(curve) // 2, -1]]


def _inside(points: np.ndarray, boxes: np.ndarray, margin: float) -> np.ndarray:
    return (abs(points[:, None] - boxes[:, :2]) < boxes[:, 2:] / 2 + margin).all(axis=-1)


def _arrow(route: np.ndarray, is_dashed: bool) -> str:
    """The head is a shape of its own: markers need ids, which clash within a notebook."""
    start, middle, tip = route
    control = 2 * middle - (start + tip) / 2
    heading = (tip - control) / (np.hypot(*(tip - control)) or 1)
    base, side = tip - 8 * heading, 3.5 * heading[::-1] * (1, -1)
    start, control, base, tip, one, other = (
        f"{x:.1f},{y:.1f}" for x, y in (start, control, base, tip, base + side, base - side)
    )
    style = {"fill": "none", "stroke": FAINT, "stroke_dasharray": "3 3" if is_dashed else "none"}
    line = _tag("path", d=f"M{start} Q{control} {base}", **style)
    return line + _tag("polygon", points=f"{tip} {one} {other}", fill=FAINT)


def _rectangle(box: Box, **style: Any) -> str:
    corner = {"x": box.x - box.width / 2, "y": box.y - box.height / 2}
    return _tag("rect", **corner, width=box.width, height=box.height, **style)


def _plate_label(label: str, box: Box) -> str:
    x, y = box.x + box.width / 2 - 8, box.y + box.height / 2 - 7
    width = _width(label, 10)
    backing = _rectangle(Box(x - width / 2, y - 4, width, 13), fill="white", opacity=0.8)
    return backing + _text(label, x, y, 11, FAINT, "end")


def _node(name: str, node: Mapping[str, Any], box: Box) -> str:
    caption = _caption(node)
    radius = box.height / 2 if node.get("distribution") else 3
    fill = COLOURS.get(node.get("activity", ""), "white")
    shape = _rectangle(box, rx=radius, fill=fill, stroke=INK)
    if not caption:
        return shape + _text(name, box.x, box.y + 4.5, 13, INK)
    return (
        shape + _text(name, box.x, box.y - 2, 13, INK) + _text(caption, box.x, box.y + 12, 10, INK)
    )


def _legend(graph: nx.DiGraph, y: float) -> tuple[list[str], float]:
    used = {activity for _, activity in graph.nodes(data="activity")}
    parts, x = [], 0.0
    for activity in filter(used.__contains__, COLOURS):
        parts.append(_rectangle(Box(x + 6, y - 4, 12, 12), fill=COLOURS[activity], stroke=FAINT))
        parts.append(_text(activity, x + 17, y, 11, FAINT, "start"))
        x += 24 + _width(activity, 10)
    return parts, x


def _text(text: str, x: float, y: float, size: int, fill: str, anchor: str = "middle") -> str:
    shown = html.escape(printable(str(text)))
    return _tag("text", shown, x=x, y=y, font_size=size, fill=fill, text_anchor=anchor)


def _tag(name: str, content: str = "", /, **attributes: Any) -> str:
    shown = {k: f"{v:.1f}" if isinstance(v, float) else v for k, v in attributes.items()}
    written = " ".join(f'{key.replace("_", "-")}="{value}"' for key, value in shown.items())
    return f"<{name} {written}>{content}</{name}>"
