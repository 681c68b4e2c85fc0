"""Coordinates in which group effects are about independent of their scale and of the intercept.

Suppose that the data say of one group's effects `x = m + L z` what a quadratic with curvature `T`
and slope `h - T x` would say. Then `z` has precision `A = I + L' T L` and mean `A^-1 L' (h - T m)`,
and the sampler gets `z` less that mean, whitened by `A`. Without data this is the non-centred form,
and with much it is the centred one; between them it follows `L`, group by group, at every step.

`T` and `h` are inputs of the kernel, tuned during warm-up. Any values give an invertible map with a
known Jacobian, so they affect speed alone. Where a normal outcome's scale is uncertain, they are in
units of its variance, so that the map follows that scale too.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass

from slicpy.arrays import Array, literal, variable
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.composites import solve_triangular
from slicpy.arrays.linalg import cholesky, identity
from slicpy.arrays.movement import scatter_add, take, window
from slicpy.rewrites.effects import Effect

Vector = list[Array]
Matrix = list[list[Array]]


def _dot(a: Vector, b: Vector) -> Array:
    products = [x * y for x, y in zip(a, b) if x is not literal(0.0) and y is not literal(0.0)]
    return functools.reduce(ops.add, products, literal(0.0))


def _transposed(matrix: Matrix) -> Matrix:
    return [list(column) for column in zip(*matrix)]


@dataclass(frozen=True)
class Whitening:
    """`z = mean + C^-T u`, for the Cholesky factor `C` of the precision; `half` is `C' mean`."""

    lower: Matrix
    inverse_diagonal: Vector
    half: Vector
    log_jacobian: Array

    @classmethod
    def of(cls, precision: Matrix, pull: Vector) -> Whitening:
        lower: Matrix = []
        inverses: Vector = []
        half: Vector = []
        determinant = literal(1.0)
        for i, row in enumerate(precision):
            own: Vector = []
            for j in range(i):
                own.append((row[j] - _dot(own, lower[j][:j])) * inverses[j])
            pivot = row[i] - _dot(own, own)
            inverses.append(pivot**-0.5)
            half.append((pull[i] - _dot(own, half)) * inverses[i])
            lower.append([*own, pivot * inverses[i]])
            determinant = determinant * pivot
        return cls(lower, inverses, half, -0.5 * ops.log(determinant))

    def standard(self, u: Vector) -> Vector:
        z: Vector = []
        for i in reversed(range(len(u))):
            below = [self.lower[j][i] for j in range(i + 1, len(u))]
            z.insert(0, (u[i] + self.half[i] - _dot(below, z)) * self.inverse_diagonal[i])
        return z

    def whitened(self, z: Vector) -> Vector:
        span = range(len(z))
        return [_dot([self.lower[j][i] for j in span[i:]], z[i:]) - self.half[i] for i in span]


class Block:
    """The effects of one set of groups, and the tuning that their coordinates read.

    The tuning is about a reference point: the effects' values `x0`, the likelihood's `slope` and
    `curvature` there, and its `coupling` to the fixed effects, a matrix a component. A subclass
    says how the block and the fixed effects are freed of each other. All three are to be
    multiplied by `precision`.
    """

    def __init__(self, effects: list[Effect], fixed: int) -> None:
        self.effects, self.groups = effects, effects[0].groups
        self.precision = literal(1.0)
        self.size = size = sum(effect.components for effect in effects)
        shape = (self.groups,)
        self.x0 = [variable("x0", shape) for _ in range(size)]
        self.slope = [variable("slope", shape) for _ in range(size)]
        self.curvature = [[variable("curvature", shape) for _ in range(i + 1)] for i in range(size)]
        self.coupling = [variable("coupling", (self.groups, fixed)) for _ in range(size) if fixed]

    @property
    def tuning(self) -> Vector:
        curvature = [entry for row in self.curvature for entry in row]
        return [*self.x0, *self.slope, *curvature, *self.coupling]

    def columns(self, part: str) -> Vector:
        return [one for effect in self.effects for one in effect.columns(getattr(effect, part))]

    def split(self, flat: Array) -> Vector:
        starts = range(0, flat.size, self.groups)
        return [window(flat, 0, range(start, start + self.groups)) for start in starts]

    def factor(self) -> Matrix:
        rows: Matrix = []
        zero = literal(0.0)
        for effect in self.effects:
            before, after = len(rows), self.size - len(rows) - effect.components
            rows += [[zero] * before + row + [zero] * after for row in effect.matrix()]
        return rows

    def pull(self, offsets: Array | None = None) -> tuple[Matrix, Vector]:
        """`T`, and `h - T m`."""
        span = range(self.size)
        full = [[self.curvature[max(i, j)][min(i, j)] for j in span] for i in span]
        pull = [slope + _dot(row, self._gaps()) for slope, row in zip(self.slope, full)]
        if self.coupling and offsets is not None:
            pull = [own - matrix @ offsets for own, matrix in zip(pull, self.coupling)]
        return [self._weighted(row) for row in full], self._weighted(pull)

    def _weighted(self, entries: Vector) -> Vector:
        return [self.precision * entry for entry in entries]

    def standard(self, u: Vector, offsets: Array | None) -> tuple[Vector, Vector]:
        """`z`, and the terms of the log Jacobian. `offsets` are the fixed effects' coordinates."""
        whitening = self._whitening(offsets)
        return whitening.standard(u), [whitening.log_jacobian]

    def whitened(self, z: Vector, offsets: Array | None) -> Vector:
        return self._whitening(offsets).whitened(z)

    def shift(self) -> Array | None:
        """What this block takes off the fixed effects."""
        return None

    def _gaps(self) -> Vector:
        return [x0 - m for x0, m in zip(self.x0, self.columns("location"))]

    def _whitening(self, offsets: Array | None) -> Whitening:
        curvature, pull = self.pull(offsets)
        columns = _transposed(self.factor())
        bent = [[_dot(row, column) for row in curvature] for column in columns]
        precision = [
            [_dot(columns[i], bent[j]) + float(i == j) for j in range(i + 1)]
            for i in range(self.size)
        ]
        return Whitening.of(precision, [_dot(column, pull) for column in columns])


class NestedBlock(Block):
    """One level of intercepts that are nested in one another.

    An outer level hears of the data only through the level inside it, with that level's effects
    integrated out; an inner level is then whitened given all those outside it.
    """

    def __init__(self, effect: Effect, fixed: int, inner: NestedBlock | None = None) -> None:
        super().__init__([effect], fixed)
        self.inner = inner
        self.outer: tuple[NestedBlock, Array] | None = None  # with each group's place in it

    def _from_inside(self, offsets: Array | None) -> tuple[Array, Array]:
        if self.inner is None:
            [[curvature]], [pull] = super().pull(offsets)
            return curvature, pull
        assert self.inner.outer is not None
        [[scale]], within = self.inner.factor(), self.inner.outer[1]
        messages = self.inner._from_inside(offsets)
        passed = ((scale * (scale * messages[0]) + 1.0) ** -0.5) ** 2
        curvature, slope = (scatter_add(one * passed, within, 0, self.groups) for one in messages)
        return curvature, slope + curvature * self._gaps()[0]

    def _from_outside(self) -> Array:
        """How far the outer levels have moved each group from the reference point."""
        if self.outer is None:
            return literal(0.0)
        block, within = self.outer
        return take(block.columns("natural")[0] - block.x0[0] + block._from_outside(), within, 0)

    def pull(self, offsets: Array | None = None) -> tuple[Matrix, Vector]:
        curvature, pull = self._from_inside(offsets)
        return [[curvature]], [pull - curvature * self._from_outside() if self.outer else pull]


class FieldBlock(Block):
    """One correlated vector: the same map with whole matrices, and a diagonal `T`."""

    def _factored(self, offsets: Array | None) -> tuple[Array, Array]:
        """`C`, and `C' mean`."""
        [[curvature]], [pull] = self.pull(offsets)
        factor = self.effects[0].factor
        lower = cholesky(identity(self.groups) + factor.T @ (curvature[:, None] * factor))
        return lower, solve_triangular(lower, pull @ factor)

    def standard(self, u: Vector, offsets: Array | None) -> tuple[Vector, Vector]:
        lower, half = self._factored(offsets)
        return [solve_triangular(lower.T, u[0] + half, lower=False)], [-ops.log(lower.diagonal())]

    def whitened(self, z: Vector, offsets: Array | None) -> Vector:
        lower, half = self._factored(offsets)
        return [z[0] @ lower - half]


class TiedBlock(Block):
    """A vector with one scale and a full `T`, whose `axes` do not depend on that scale.

    Along them the effects are separate again. The slope, curvature and coupling are along them too.
    """

    def __init__(self, effects: list[Effect], fixed: int) -> None:
        super().__init__(effects, fixed)
        self.axes = variable("axes", (self.groups, self.groups))

    @property
    def tuning(self) -> Vector:
        return [*super().tuning, self.axes]

    def _gaps(self) -> Vector:
        return [super()._gaps()[0] @ self.axes]

    def standard(self, u: Vector, offsets: Array | None) -> tuple[Vector, Vector]:
        [z], log_jacobian = super().standard([u[0] @ self.axes], offsets)
        return [self.axes @ z], log_jacobian

    def whitened(self, z: Vector, offsets: Array | None) -> Vector:
        return [self.axes @ super().whitened([z[0] @ self.axes], offsets)[0]]


class RidgeBlock(Block):
    """Few groups, whose common shift the fixed effects can undo, as an intercept does.

    Then the data say nothing of that shift, so it stays non-centred however much they say of the
    differences. `share` is the part of its curvature that the fixed effects take up. In turn they
    are sampled with the block's part in them added: `coupling` holds that regression.
    """

    def __init__(self, effects: list[Effect], fixed: int) -> None:
        super().__init__(effects, fixed)
        self.share = variable("share")

    @property
    def tuning(self) -> Vector:
        return [*super().tuning, self.share]

    def shift(self) -> Array:
        return (self.columns("natural")[0] - self.x0[0]) @ self.coupling[0]

    def _parts(self) -> tuple[Array, Array, Array, Array, Vector]:
        """With `A = D^(1/2) (I - v v') D^(1/2)`: the mean, `D^(-1/2)`, `v` and `sqrt(1 - v'v)`."""
        [[curvature]], [pull] = self.pull()
        [[scale]] = self.factor()
        diagonal = 1 + scale**2 * curvature
        root = diagonal**-0.5
        whole = curvature.sum() + 1e-300
        left = (1 - self.share) * whole + self.share * (curvature * root**2).sum() + 1e-300
        common = self.share * (pull * root**2).sum() / left
        mean = scale * root**2 * (pull - curvature * common)
        direction = ops.sqrt(self.share / whole) * (scale * curvature * root)
        narrowing = ops.sqrt(left / whole)
        return mean, root, direction, narrowing, [-0.5 * ops.log(diagonal), -ops.log(narrowing)]

    def standard(self, u: Vector, offsets: Array | None) -> tuple[Vector, Vector]:
        mean, root, direction, narrowing, log_jacobian = self._parts()
        along = (direction * u[0]).sum() / (narrowing * (1 + narrowing))
        return [mean + root * (u[0] + along * direction)], log_jacobian

    def whitened(self, z: Vector, offsets: Array | None) -> Vector:
        mean, root, direction, narrowing, _ = self._parts()
        scaled = (z[0] - mean) / root
        return [scaled - (direction * scaled).sum() / (1 + narrowing) * direction]
