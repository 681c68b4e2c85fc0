"""The node that both graphs are made of, and traversals that never recurse."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, TypeVar


class Node:
    """An operation on other nodes. It hashes by identity.

    `==` builds a comparison, as in NumPy: keep nodes in dicts and sets, and compare with `is`.
    """

    __slots__ = ("__weakref__", "attrs", "inputs", "op")
    op: Any
    inputs: tuple[Self, ...]
    attrs: tuple[Any, ...]

    def with_inputs(self, inputs: Sequence[Self]) -> Self:
        raise NotImplementedError


N = TypeVar("N", bound=Node)


def topological(roots: Iterable[N], stop: Callable[[N], bool] | None = None) -> list[N]:
    """Every node under `roots`, inputs first. A node where `stop` holds counts as a leaf."""
    order: list[N] = []
    seen: set[N] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            if not (stop and stop(node)):
                stack.extend([(child, False) for child in node.inputs[::-1] if child not in seen])
    return order


def rewrite(
    roots: Iterable[N], rule: Callable[[N], N | None], stop: Callable[[N], bool] | None = None
) -> list[N]:
    """Rebuild from the leaves up. `rule` sees each rebuilt node and may return another."""
    roots = list(roots)
    new: dict[N, N] = {}
    for node in topological(roots, stop):
        rebuilt = node
        if not (stop and stop(node)) and any(new[child] is not child for child in node.inputs):
            rebuilt = node.with_inputs([new[child] for child in node.inputs])
        replacement = rule(rebuilt)
        new[node] = rebuilt if replacement is None else replacement
    return [new[root] for root in roots]


def substitute(roots: Iterable[N], replacements: dict[N, N]) -> list[N]:
    """The roots, with some of the nodes under them replaced."""
    return rewrite(roots, replacements.get, replacements.__contains__)
