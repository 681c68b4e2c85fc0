"""Shapes. A length may carry a tag that says what its axis runs over."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from slicpy.errors import ModelError

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Levels:
    """The labels of an axis, and the name of the column that they came from."""

    labels: np.ndarray
    name: str

    def matches(self, other: Levels) -> bool:
        return self is other or self.labels.tolist() == other.labels.tolist()


class Axis(int):
    """A length with a tag: `Levels`, or any object by which a pass follows an axis."""

    tag: Any

    def __new__(cls, length: int, tag: Any = None) -> Axis:
        axis = super().__new__(cls, length)
        axis.tag = tag
        return axis


def tag_of(length: int) -> Any:
    return length.tag if type(length) is Axis else None


def levels_of(length: int) -> Levels | None:
    tag = tag_of(length)
    return tag if isinstance(tag, Levels) else None


def check_labels(one: int, other: int) -> None:
    """Refuse to pair two axes by position if they have different labels."""
    mine, theirs = levels_of(one), levels_of(other)
    if mine and theirs and not mine.matches(theirs):
        raise ModelError(
            f"an axis labelled by '{mine.name}' meets one labelled by '{theirs.name}'. "
            "Index by label, or slice with [0:] to go by position."
        )


def same_shape(a: Shape, b: Shape) -> bool:
    """Equal in lengths and in tags."""
    return a is b or (a == b and all(tag_of(m) is tag_of(n) for m, n in zip(a, b)))


def broadcast_shapes(*shapes: Shape) -> Shape:
    """NumPy's rule. Where lengths are equal, one with a tag wins."""
    longest: Shape = max(shapes, key=len, default=())
    joint = list(longest)
    for shape in shapes:
        for place, length in enumerate(shape, len(joint) - len(shape)):
            if length == joint[place]:
                if type(joint[place]) is not Axis:
                    joint[place] = length
            elif joint[place] == 1:
                joint[place] = length
            elif length != 1:
                raise ModelError(
                    f"shapes {' and '.join(str(s) for s in shapes if s)} do not broadcast together."
                )
    return tuple(joint)


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    return len(shape) <= len(target) and all(a in (1, b) for a, b in zip(shape[::-1], target[::-1]))


def normal_axis(axis: int, ndim: int) -> int:
    if not isinstance(axis, int | np.integer):
        raise ModelError(f"an axis must be a whole number, not {axis!r}.")
    if not -ndim <= axis < ndim:
        raise ModelError(f"axis {axis} does not exist in an array with {ndim} axes.")
    return int(axis) % ndim


def normal_axes(axis: int | Iterable[int] | None, ndim: int) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(ndim))
    axes = [normal_axis(one, ndim) for one in (axis if isinstance(axis, Iterable) else [axis])]
    if len(set(axes)) < len(axes):
        raise ModelError(f"an axis is repeated in {axis}.")
    return tuple(sorted(axes))


def spliced(shape: Shape, axis: int, *lengths: int) -> Shape:
    """The shape with one axis replaced by any number of others."""
    return (*shape[:axis], *lengths, *shape[axis + 1 :])
