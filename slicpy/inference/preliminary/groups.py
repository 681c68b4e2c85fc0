"""Group effects as summaries of the residuals, level by level.

Each round is a step of EM: an effect is shrunk by the current covariance, and its uncertainty
counts towards the next. So no variance reaches zero, even with one row a group.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from slicpy.arrays.affine import Affine, Term
from slicpy.inference.preliminary.outcomes import Outcome, pooled
from slicpy.inference.preliminary.spreads import Unsuitable, column_axis
from slicpy.inference.preliminary.structure import Effect
from slicpy.passes.sites import Site

MOST_ELEMENTS = 50_000_000  # of the levels' covariances


class Table:
    """One effect's estimates, with a row a level.

    Attributes:
        scales, factor: The scales of its spread, and the Cholesky factor of its correlations.
        units: For each column, the change that moves the predictor by the outcome's `unit`.
    """

    def __init__(self, effect: Effect, has_several_terms: bool) -> None:
        self.effect, spread, shape = effect, effect.spread, effect.site.shape
        self.width, self.is_transposed = 1, False
        if spread.matrix is not None or (has_several_terms and len(shape) == 2):
            self.width = spread.count if spread.matrix else int(min(shape))
            self.is_transposed = column_axis(shape, self.width) < len(shape) - 1
        self.base, self.pools = self._as_table(spread.base), self._as_table(spread.pools)
        self.values, self.units = np.zeros(self.base.shape), np.ones(self.width)
        self.scales, self.factor = np.ones(spread.count), np.eye(self.width)

    def _as_table(self, values: np.ndarray) -> np.ndarray:
        whole = np.broadcast_to(values, self.effect.site.shape)
        return (whole.T if self.is_transposed else whole).reshape(-1, self.width)

    def locate(self, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The level and the column of elements of the flattened effect."""
        if self.is_transposed:
            return np.divmod(index, len(self.values))[::-1]
        return np.divmod(index, self.width)

    def deviations(self, widest: float) -> np.ndarray:
        """The prior's standard deviations; fixed ones go up to `widest` units."""
        if self.effect.spread.is_learned:
            return self.base * self.scales[self.pools]
        return np.minimum(self.base, widest * self.units)

    def precisions(self, widest: float) -> np.ndarray:
        deviations, whitener = self.deviations(widest), np.linalg.inv(self.factor)
        return (whitener.T @ whitener) / (deviations[:, :, None] * deviations[:, None, :])

    def learn(self, moments: np.ndarray) -> None:
        """Estimate the spread from each level's second moments."""
        spread = self.effect.spread
        if spread.is_learned:
            squares = (np.diagonal(moments, axis1=1, axis2=2) / self.base**2).ravel()
            self.scales = pooled(squares, np.ones(squares.size), self.pools.ravel(), spread.count)
        if spread.matrix is not None:
            mean = moments.mean(axis=0)
            mean = mean + np.diag(1e-10 * np.diag(mean))
            self.factor = np.linalg.cholesky(mean) / np.sqrt(np.diag(mean))[:, None]

    def jittered(self, rng: np.random.Generator, jitter: float) -> dict[Site, np.ndarray]:
        """The effect and the parameters of its spread."""
        noise = rng.standard_normal(self.values.shape) @ self.factor.T
        values = self.values + jitter * self.deviations(widest=1) * noise
        scales = self.scales * np.exp(jitter * rng.standard_normal(len(self.scales)))
        factor = self.factor
        if self.effect.spread.matrix is not None:
            tilts = np.tril(rng.standard_normal(factor.shape), -1)
            factor = factor + jitter * np.diag(factor)[:, None] * tilts
            factor /= np.linalg.norm(factor, axis=1, keepdims=True)
        if self.effect.standardised:
            values = np.linalg.solve(factor, (values / scales[self.pools]).T).T
        site = self.effect.site
        written = (values.T if self.is_transposed else values).reshape(site.shape)
        return self.effect.spread.values(scales, factor) | {site: written}


class Grouping:
    """The tables that rows read by one index. Each level's columns are fitted together."""

    def __init__(
        self, index: np.ndarray, members: list[tuple[Table, list[Term]]], outcome: Outcome
    ) -> None:
        """The index of each member's terms is the column of its table."""
        self.outcome, self.levels = outcome, len(members[0][0].values)
        self.parts: dict[Table, slice] = {}
        self.width, terms = 0, []
        for table, own in members:
            for column, x in own:
                column = column if np.ptp(column) else column[0]
                terms.append(Term(self.width + column, x))
            self.parts[table] = slice(self.width, self.width + table.width)
            self.width += table.width
        if self.levels * self.width**2 > MOST_ELEMENTS:
            raise Unsuitable(f"'{members[0][0].effect.site.name}' is too large")
        self.index, self.terms = index, terms

        gram = self._gram(np.ones(len(index))).sum(axis=0)
        gram += np.diag(1e-12 * np.diag(gram) + (np.diag(gram) == 0))
        self.narrow = gram * len(terms) / (len(index) * outcome.unit**2)
        wide = np.linalg.inv(self.narrow)  # a covariance that would explain all of the outcome
        for table, part in self.parts.items():
            table.units = np.sqrt(np.diag(wide)[part])
            table.learn(np.broadcast_to(wide[part, part], (self.levels, table.width, table.width)))

    def _gram(self, curvature: np.ndarray) -> np.ndarray:
        sums = np.zeros((self.levels, self.width, self.width))
        for a, b, product in self._pairs():
            if a.ndim == b.ndim == 0:
                sums[:, a, b] += np.bincount(self.index, curvature * product, self.levels)
            else:
                np.add.at(sums, (self.index, a, b), curvature * product)
        return sums + sums.mT

    def _pairs(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Half of each row's outer product, by its two columns. The other half is its transpose."""
        for a, b in itertools.combinations_with_replacement(self.terms, 2):
            product = a.coefficient * b.coefficient
            yield a.index, b.index, product / 2 if a is b else product

    def step(self, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Refit the levels, and then the spreads. Gives the predictor's change and its variance."""
        slope, curvature = self.outcome.linearised(predictor)
        prior = np.zeros((self.levels, self.width, self.width))
        for table, part in self.parts.items():
            prior[:, part, part] = table.precisions(self.outcome.widest_prior)
        precision = self._gram(curvature) + prior
        covariance = 1 / precision if self.width == 1 else np.linalg.inv(precision)
        values = np.hstack([table.values for table in self.parts])
        score = -np.einsum("jab,jb->ja", prior, values)
        for column, x in self.terms:
            places = self.index * self.width + column
            score += np.bincount(places, slope * x, score.size).reshape(score.shape)
        move = np.einsum("jab,jb->ja", covariance, score)
        lengths = np.sqrt(np.abs((move @ self.narrow * move).sum(axis=1, keepdims=True)))
        move /= np.maximum(lengths / self.outcome.longest_step, 1)
        values += move
        moments = covariance + values[:, :, None] * values[:, None, :]
        for table, part in self.parts.items():
            table.values = values[:, part]
            table.learn(moments[:, part, part])
        change, variance = np.zeros((2, len(self.index)))
        for column, x in self.terms:
            change += move[self.index, column] * x
        for a, b, product in self._pairs() if self.outcome.needs_uncertainty else ():
            variance += 2 * covariance[self.index, a, b] * product
        return change, variance


def groupings(effects: list[Effect], linear: Affine, outcome: Outcome) -> list[Grouping]:
    """Coarse factors come first, to take their share of the residuals before those within them."""
    found: list[tuple[np.ndarray, list[tuple[Table, list[Term]]]]] = []
    for effect in effects:
        terms = linear.terms[effect.site.value]
        table = Table(effect, len(terms) > 1)
        (index, *others), columns = zip(*(table.locate(linear.flat(t.index)) for t in terms))
        if any((other != index).any() for other in others):
            raise Unsuitable(f"a row reads several levels of '{effect.site.name}'")
        member = table, [Term(c, linear.flat(t.coefficient)) for c, t in zip(columns, terms)]
        for known, members in found:
            if len(members[0][0].values) == len(table.values) and np.array_equal(known, index):
                members.append(member)
                break
        else:
            found.append((index, [member]))
    return sorted((Grouping(*parts, outcome) for parts in found), key=lambda one: one.levels)
