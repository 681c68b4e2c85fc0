"""Kernels over blocks of clusters. Each finds the conditional modes, then integrates or draws.

Their text depends on the family and on the pattern of L alone, so other data compile nothing.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from slicpy.glmm.design import Design
from slicpy.glmm.kernel import Cholesky, Kernel, Vector, dot, lower_triangle, total
from slicpy.native import elementary
from slicpy.native.builder import BOOL, FLOAT, INT, LANES, POINTER, Loop, Value
from slicpy.native.lanes import at_least, at_most

_MOST_MODE_STEPS = 200
_MODE_TOLERANCE = 3e-3  # The squared length of a Newton step, in conditional SDs.


class ClusterKernel(Kernel):
    """The loop over blocks, up to each cluster's mode and the curvature there."""

    def __init__(self, design: Design, terms: Sequence[str]) -> None:
        self._likelihood, self._loadings = design.likelihood, design.loadings
        self._needed_terms = [*terms, "e", "ee"]
        self.size = len(design.varying)
        super().__init__(f"{self.size} {self._loadings} {design.likelihood.structure}")

    def _write(self) -> None:
        self._fixed = self.integer("fixed")
        self._auxiliary = self.number("coefficients", self._fixed + len(self._loadings))
        with self.code.loop(self.integer("blocks")) as blocks:
            self._block = self.code.load(self.array("block_numbers").offset(blocks.index), INT)
            bounds = self.array("bounds").offset(self._block)
            self._first_slot = self.code.load(bounds, INT)
            self._slots = self.code.load(bounds.offset(1), INT) - self._first_slot
            self._prepare(self._needed_terms)
            self._mode, self._root = self._find_mode()
            self._use_mode()

    def _use_mode(self) -> None:
        raise NotImplementedError

    def _plane(self, number: Value | int) -> Value:
        entry = self.array("planes").offset(number * 2)
        varies = self.code.load(entry.offset(1), INT)
        return self.code.load(entry, POINTER).offset(self._first_slot * varies)

    def _scratch(self) -> Value:
        """A new plane with room for one block."""
        self.scratch_planes += 1
        return self.array("scratch").offset(self.integer("longest") * (self.scratch_planes - 1))

    def _by_block(self, name: str) -> list[Value]:
        """Where this block's effects lie in an array of the shape (blocks, effects, LANES)."""
        start = self.array(name).offset(self._block * (self.size * LANES))
        return [start.offset(a * LANES) for a in range(self.size)]

    @contextmanager
    def _rows(self) -> Iterator[Loop]:
        with self.code.loop(self._slots, LANES) as rows:
            yield rows

    def _accumulate(self, loop: Loop, value: Value) -> Value:
        """The sum of `value` over the loop, for use after it."""
        running = loop.carry(self.zero)
        following = running + value
        loop.update(running, following)
        return following

    def _z(self, slot: Value) -> list[Value]:
        return [self.read(self._plane(1 + a), slot) for a in range(self.size)]

    def _prepare(self, terms: Sequence[str]) -> None:
        """Store what stays the same at every value of the effects."""
        self._fixed_part = self._scratch()
        offset = self._fixed + (1 + self.size)
        with self._rows() as rows:
            start = self.read(self._plane(offset), rows.index)
            with self.code.loop(self._fixed) as fixed:
                x = self.read(self._plane(fixed.index + (1 + self.size)), rows.index)
                part = self._accumulate(fixed, x * self.number("coefficients", fixed.index))
            self.write(self._fixed_part, rows.index, start + part)
            planes = [self._plane(offset + (1 + c)) for c in range(len(self._likelihood.columns))]
            columns = [self.read(plane, rows.index) for plane in planes]
            prepared = self._likelihood.prepare(terms, columns, self._auxiliary)
            self._prepared = {key: self._scratch() for key in prepared}
            for key, value in prepared.items():
                self.write(self._prepared[key], rows.index, value)

    def _times_factor(self, vector: Vector, transposed: bool = False) -> list[Value]:
        products: list[list[Value]] = [[] for _ in range(self.size)]
        for place, (a, b) in enumerate(self._loadings):
            row, column = (b, a) if transposed else (a, b)
            products[row].append(self.number("coefficients", self._fixed + place) * vector[column])
        return [total(row or [self.zero]) for row in products]

    def _terms(self, terms: Sequence[str], slot: Value, z: Vector, v: Vector) -> list[Value]:
        """The likelihood's terms in one slot, and zeros where it is padding."""
        eta = self.read(self._fixed_part, slot) + dot(z, self._times_factor(v))
        prepared = {key: self.read(plane, slot) for key, plane in self._prepared.items()}
        values = self._likelihood.emit(terms, eta, prepared, self._auxiliary)
        live = self.read(self._plane(0), slot) > 0.0
        return [live.select(value, 0.0) for value in values]

    def _slope_and_curvature(self, v: Vector) -> tuple[list[Value], Cholesky]:
        with self._rows() as rows:
            z = self._z(rows.index)
            first, second = self._terms(["e", "ee"], rows.index, z, v)
            loaded = self._times_factor(z, transposed=True)
            weight = at_least(-second, 0.0)
            slope = [self._accumulate(rows, first * w) for w in loaded]
            curvature = {
                (a, b): self._accumulate(rows, weight * loaded[a] * loaded[b])
                for a, b in lower_triangle(self.size)
            }
        for a in range(self.size):
            curvature[a, a] = curvature[a, a] + 1.0
        return [s - value for s, value in zip(slope, v)], Cholesky(curvature, self.size)

    def _largest_change(self, step: Vector) -> Value:
        """The most that a step of the effects moves a cluster's predictor."""
        with self._rows() as rows:
            change = abs(dot(self._z(rows.index), self._times_factor(step)))
            so_far = rows.carry(self.zero)
            largest = at_least(so_far, change * self.read(self._plane(0), rows.index))
            rows.update(so_far, largest)
        return largest

    def _find_mode(self) -> tuple[list[Value], Cholesky]:
        """Newton's method. The predictor's step is capped, and an overshoot halves the cap."""
        start = [self.read(place, 0) for place in self._by_block("start")]
        first_cap = (self.number("unit") * 2.0).widen()
        with self.code.loop(_MOST_MODE_STEPS) as steps:
            v = [steps.carry(value) for value in start]
            last_step = [steps.carry(self.zero) for _ in start]
            last_cap, last_change = steps.carry(first_cap), steps.carry(self.zero)
            slope, root = self._slope_and_curvature(v)
            step = root.solve_transposed(root.solve(slope))
            overshot = dot(slope, last_step) < 0.0
            cap = overshot.select(last_change * 0.5, at_least(last_cap, last_change * 1.5))
            change = self._largest_change(step)
            fraction = (change > cap).select(cap / change, 1.0)
            mode = [value + fraction * s for value, s in zip(v, step)]
            for variable, value in zip([*v, *last_step], [*mode, *step]):
                steps.update(variable, value)
            steps.update(last_cap, cap)
            steps.update(last_change, at_most(change, cap))
            moving = dot(slope, step) > _MODE_TOLERANCE
            steps.only_while = self.code.call("llvm.vector.reduce.or.v8i1", moving, kind=BOOL)
        return [self.code.after(value) for value in mode], root

    def _around_mode(self, standard: Vector) -> list[Value]:
        return [m + d for m, d in zip(self._mode, self._root.solve_transposed(standard))]

    def _log_joint(self, v: Vector) -> Value:
        with self._rows() as rows:
            [density] = self._terms([""], rows.index, self._z(rows.index), v)
            likelihood = self._accumulate(rows, density)
        return likelihood - dot(v, v) * 0.5


class IntegralKernel(ClusterKernel):
    """Each cluster's log marginal likelihood, by adaptive quadrature."""

    def __init__(self, design: Design, terms: Sequence[str] = ("",)) -> None:
        super().__init__(design, terms)

    def _use_mode(self) -> None:
        self._integrate()

    def _at_node(self, node: Value, v: Vector) -> Value:
        return self._log_joint(v)

    def _with_weight(self, node: Value, v: Vector, weight: Value) -> None:
        pass

    def _integrate(self) -> Value:
        """Returns the sum of the weights, which are relative to that of the central node."""
        for place, value in zip(self._by_block("modes"), self._mode):
            self.write(place, 0, value)
        with self.code.loop(self.integer("node_count")) as nodes:
            places = [nodes.index * self.size + a for a in range(self.size)]
            v = self._around_mode([self.number("nodes", place) for place in places])
            log_weight = self._at_node(nodes.index, v) + self.number("log_weights", nodes.index)
            held = nodes.carry(self.zero)
            central = nodes.index.equals(0).select(log_weight, held)
            nodes.update(held, central)
            weight = elementary.exp(log_weight - central)
            self._with_weight(nodes.index, v, weight)
            weights = self._accumulate(nodes, weight)
        volume = functools.reduce(operator.mul, self._root.inverse_diagonal, weights)
        log_marginal = central + elementary.log(volume) - self.size * math.log(math.tau) / 2
        self.write(self.array("log_marginals"), self._block * LANES, log_marginal)
        return self.code.after(weights)


class DerivativeKernel(IntegralKernel):
    """Also the sums from which Fisher's and Louis's identities give the gradient and Hessian.

    With w = (1, z, x) and u = (1, v), `moments` gets the sums over rows of w w' E[term u_a u_b],
    for each (term, a, b) of `moment_keys`: all rows of w w' for the first, and 1 + len(z) rows for
    the others. `gradient` and `covariance` get the mean and covariance of the scores. Only the
    upper triangles are filled.
    """

    def __init__(self, design: Design) -> None:
        size = len(design.varying)
        self._has_auxiliary = design.likelihood.auxiliary is not None
        self.moment_keys = [("ee", a, b) for a, b in lower_triangle(size + 1)]
        self._row_terms = ["e", "ee"]
        if self._has_auxiliary:
            self.moment_keys += [("ea", a, 0) for a in range(size + 1)] + [("aa", 0, 0)]
            self._row_terms += ["ea", "aa"]
        self._summed_terms = ["", "a"] if self._has_auxiliary else [""]
        super().__init__(design, [*self._summed_terms, *self._row_terms])

    def _score(self, coefficient: Value) -> Value:
        return self.array("scores").offset(coefficient * self._node_slots)

    def _use_mode(self) -> None:
        self._node_slots = self.integer("node_count") * LANES
        self._stored = {term: self._scratch() for term in self._row_terms}
        self._moments = [self._scratch() for _ in self.moment_keys]
        with self._rows() as rows:
            for plane in self._moments:
                self.write(plane, rows.index, self.zero)
        scale = 1.0 / self._integrate()
        self._sum_scores(scale)
        self._sum_moments(scale)

    def _at_node(self, node: Value, v: Vector) -> Value:
        terms = [*self._summed_terms, *self._row_terms]
        with self._rows() as rows:
            z = self._z(rows.index)
            values = dict(zip(terms, self._terms(terms, rows.index, z, v)))
            for term, plane in self._stored.items():
                self.write(plane, rows.index, values[term])
            sums = [self._accumulate(rows, values[term]) for term in self._summed_terms]
            along_z = [self._accumulate(rows, values["e"] * column) for column in z]
        scores = [along_z[a] * v[b] for a, b in self._loadings] + sums[1:]
        for place, score in enumerate(scores):
            self.write(self._score(self._fixed + place), node * LANES, score)
        with self.code.loop(self._fixed) as fixed:
            x = self._plane(fixed.index + (1 + self.size))
            score = self._sum_of_products(self._slots, x, self._stored["e"])
            self.write(self._score(fixed.index), node * LANES, score)
        return sums[0] - dot(v, v) * 0.5

    def _with_weight(self, node: Value, v: Vector, weight: Value) -> None:
        self.write(self.array("weights"), node * LANES, weight)
        u = [self.code.constant(1.0), *v]
        with self._rows() as rows:
            # A far node may have overflowed, and then has no weight.
            values = {
                term: (weight > 0.0).select(self.read(self._stored[term], rows.index), 0.0)
                for term in self._row_terms[1:]
            }
            for plane, (term, a, b) in zip(self._moments, self.moment_keys):
                self.add_to(plane, rows.index, values[term] * (weight * u[a] * u[b]))

    def _sum_of_products(self, slots: Value, *planes: Value) -> Value:
        with self.code.loop(slots, LANES) as loop:
            factors = [self.read(plane, loop.index) for plane in planes]
            return self._accumulate(loop, functools.reduce(operator.mul, factors))

    def _sum_scores(self, scale: Value) -> None:
        count = self._fixed + (len(self._loadings) + self._has_auxiliary)
        weights = self.array("weights")
        with self.code.loop(count) as coefficients:
            scores = self._score(coefficients.index)
            with self.code.loop(self._node_slots, LANES) as nodes:
                weight = self.read(weights, nodes.index)
                score = (weight > 0.0).select(self.read(scores, nodes.index), 0.0)
                self.write(scores, nodes.index, score)
                weighted = self._accumulate(nodes, weight * score)
            mean = weighted * scale
            self.add_to(self.array("gradient"), coefficients.index * LANES, mean)
            self.write(self.array("means"), coefficients.index * LANES, mean)
        with self._upper_triangle(count, count) as (a, b):
            product = self._sum_of_products(
                self._node_slots, weights, self._score(a), self._score(b)
            )
            means = [self.read(self.array("means"), index * LANES) for index in (a, b)]
            covariance = product * scale - means[0] * means[1]
            self.add_to(self.array("covariance"), (a * count + b) * LANES, covariance)

    def _sum_moments(self, scale: Value) -> None:
        width, few = self._fixed + (1 + self.size), 1 + self.size
        with self.code.loop(len(self.moment_keys)) as moments:
            plane = self._moments[0].offset(moments.index * self.integer("longest"))
            is_first = moments.index.equals(0)
            first_row = is_first.select(moments.index, width + (moments.index - 1) * few)
            height, needs_ones = is_first.select(width, few), self._has_auxiliary
            with self._upper_triangle(height, width, 0 if needs_ones else 1) as (a, b):
                product = self._sum_of_products(self._slots, plane, self._plane(a), self._plane(b))
                place = ((first_row + a) * width + b) * LANES
                self.add_to(self.array("moments"), place, product * scale)

    @contextmanager
    def _upper_triangle(
        self, height: Value, width: Value, first_row: int = 0
    ) -> Iterator[tuple[Value, Value]]:
        with (
            self.code.loop(height, start=first_row) as row,
            self.code.loop(width, start=row.index) as column,
        ):
            yield row.index, column.index


class DrawKernel(ClusterKernel):
    """Draws of v, by independence Metropolis steps from proposals around each mode.

    A block reads `steps` records of `noise` from its own offset. A record holds a standard
    proposal, its log density, and the log of a uniform number.
    """

    def __init__(self, design: Design) -> None:
        super().__init__(design, [""])

    def _use_mode(self) -> None:
        first = self.code.load(self.array("offsets").offset(self._block), INT)
        lowest = self.code.constant(-math.inf, FLOAT).widen()
        with self.code.loop(self.integer("steps")) as steps:
            record = self.array("noise").offset((first + steps.index) * ((self.size + 2) * LANES))
            *standard, log_density, log_uniform = (
                self.read(record, field * LANES) for field in range(self.size + 2)
            )
            proposal = self._around_mode(standard)
            log_weight = self._log_joint(proposal) - log_density
            held = [steps.carry(value) for value in (lowest, *self._mode)]
            accepted = log_weight > held[0] + log_uniform
            state = [accepted.select(new, old) for new, old in zip([log_weight, *proposal], held)]
            for variable, value in zip(held, state):
                steps.update(variable, value)
        for place, value in zip(self._by_block("modes"), state[1:]):
            self.write(place, 0, value)
