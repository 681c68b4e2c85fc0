"""`sl.inits`: starting values from the data, under the user's names."""

from __future__ import annotations

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from slicpy.errors import ModelError, listing
from slicpy.inference.preliminary.guess import Start, guess
from slicpy.inference.seeds import seed_sequence, stream
from slicpy.language.model import Model, program_of
from slicpy.model.program import Program
from slicpy.passes.resolve import resolve

BLOCKS = ("fixed", "aux", "ranef")


class Inits:
    """A function from chain number to a dict of starting values; `values` has them unjittered."""

    def __init__(
        self, program: Program, seed: np.random.SeedSequence, jitter: float, blocks: tuple[str, ...]
    ) -> None:
        self._program, self._seed = program, seed
        self.seed, self.jitter, self.blocks = seed.entropy, jitter, blocks
        self._centre = self._starts(0, 0.0)

    def _starts(self, chain: int, jitter: float) -> dict[str, Start]:
        rng = np.random.default_rng(stream(self._seed, chain))
        found = guess(self._program).starts([rng], jitter)
        return {name: start for name, start in found.items() if start.block in self.blocks}

    @property
    def values(self) -> dict[str, Any]:
        return {name: start.values[0].copy() for name, start in self._centre.items()}

    def __call__(self, chain: int) -> dict[str, Any]:
        if not isinstance(chain, Integral) or chain < 0:
            raise ModelError(f"chain is {chain!r}. Give a whole number from 0 up.")
        jittered = self._starts(int(chain), self.jitter)
        return {
            name: jittered.get(name, start).values[0].copy() for name, start in self._centre.items()
        }

    def __repr__(self) -> str:
        def described(site: Any) -> str:
            lengths = " x ".join(str(int(length)) for length in site.shape)
            return f"{site.name} ({lengths})" if lengths else str(site.name)

        rows: dict[str, list[str]] = {block: [] for block in (*self.blocks, "random")}
        for site in resolve(self._program).parameters:
            start = self._centre.get(site.name)
            rows[start.block if start else "random"].append(described(site))
        lines = [f"Starting values from the data, with jitter {self.jitter:g} and seed {self.seed}"]
        lines += [f"  {block}: {', '.join(names)}" for block, names in rows.items() if names]
        obstacles = guess(self._program).obstacles.items()
        return "\n".join(lines + [f"  None from '{n}', because {why}." for n, why in obstacles])


def inits(
    model: Model, seed: int | None = None, jitter: float = 0.1, blocks: Iterable[str] = BLOCKS
) -> Inits:
    """Starting values from least squares and group summaries, for `sl.sample(model, init=...)`.

    Args:
        seed: A chain's jitter depends on this and on its number alone.
        jitter: The standard deviation of the noise on standardised locations and on log scales.
        blocks: Any of "fixed" (intercepts and coefficients), "aux" (the residual scale) and
            "ranef" (group effects and their covariance). Other parameters start at random.
    """
    program = program_of(model)
    is_listed = isinstance(blocks, Iterable) and not isinstance(blocks, str)
    chosen = list(blocks) if is_listed else [blocks]
    if unknown := [block for block in chosen if block not in BLOCKS]:
        raise ModelError(f"blocks has {listing(unknown)}, but the blocks are {listing(BLOCKS)}.")
    if not isinstance(jitter, Real) or not 0 <= float(jitter) < math.inf:
        raise ModelError(f"jitter is {jitter!r}. Give a number from 0 up.")
    seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
    ordered = tuple(block for block in BLOCKS if block in chosen)
    return Inits(program, seed_sequence(seed), float(jitter), ordered)
