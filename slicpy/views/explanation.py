"""A model as a table, with what the samplers will make of it."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from slicpy import glmm
from slicpy.errors import ModelError, listing, printable, suggestion
from slicpy.language.model import Model, program_of
from slicpy.nuts import NUTS
from slicpy.passes.resolve import resolve, resolve_bound
from slicpy.rewrites.plan import plan
from slicpy.views.facts import Facts, facts_of

if TYPE_CHECKING:
    import pandas as pd

HEADINGS = ("name", "activity", "role", "shape", "distribution", "constraint")


@dataclass(frozen=True, repr=False)
class Explanation:
    """What `sl.explain` returns. `explanation[name]` gives one row's facts.

    Attributes:
        unbound: The names that still need a value.
        dimension: How many unconstrained numbers MCMC samples; None until the model can run.
        obstacle: Why a model with all its inputs cannot run, or "".
        rewrites: A sentence for each rewrite that speeds up its sampling.
        glmm: Whether it is a GLMM, or which statement is in the way.
    """

    rows: Mapping[str, Facts]
    unbound: tuple[str, ...] = ()
    dimension: int | None = None
    obstacle: str = ""
    rewrites: tuple[str, ...] = ()
    glmm: str = ""

    def __getitem__(self, name: str) -> Facts:
        if name not in self.rows:
            raise KeyError(f"The model has no '{name}'. {suggestion(name, self.rows)}")
        return self.rows[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self._cells(), columns=HEADINGS).set_index("name")

    def _cells(self) -> list[tuple[str, ...]]:
        return [
            (f.name, str(f.activity), f.role, f.shape_text, f.distribution, f.constraint)
            for f in self.rows.values()
        ]

    def _notes(self) -> list[str]:
        if self.unbound:
            return [
                f"Unbound: {listing(self.unbound)}. Shapes, rewrites and whether this is a GLMM "
                "follow once data are bound, and activities may change."
            ]
        if self.obstacle:
            return [f"This model cannot be sampled. {self.obstacle}"]
        if not self.dimension:
            return ["No parameters: every variable is drawn directly.", self.glmm]
        size = f"MCMC samples {self.dimension:,} unconstrained number{'s' * (self.dimension > 1)}."
        rewrites = [f"Rewrite {sentence}" for sentence in self.rewrites]
        return [size, *(rewrites or ["No rewrites apply."]), self.glmm]

    def __repr__(self) -> str:
        cells = [HEADINGS, *(tuple(map(printable, row)) for row in self._cells())]
        widths = [max(map(len, column)) for column in zip(*cells)]
        cells.insert(1, tuple("-" * width for width in widths))
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        notes = [textwrap.fill(printable(n), 100, subsequent_indent="  ") for n in self._notes()]
        return "\n".join([*table, "", *notes])

    def _repr_html_(self) -> str:
        def row(tag: str, cells: tuple[str, ...]) -> str:
            items = (f'<{tag} style="text-align:left">{html.escape(c)}</{tag}>' for c in cells)
            return f"<tr>{''.join(items)}</tr>"

        body = "".join(row("td", cells) for cells in self._cells())
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._notes())
        table = f"<table><thead>{row('th', HEADINGS)}</thead><tbody>{body}</tbody></table>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}{notes}</div>'


def explain(model: Model) -> Explanation:
    """Each name's activity, shape and constraint; the rewrites; and whether this is a GLMM."""
    program = program_of(model)
    rows = facts_of(program)
    if unbound := tuple(resolve_bound(program).unbound):
        return Explanation(rows, unbound)
    try:
        planned = plan(resolve(program), NUTS().chosen_rewrites)
    except ModelError as error:
        return Explanation(rows, obstacle=str(ModelError(error.message, error.name)))
    return Explanation(
        rows,
        dimension=planned.written.position.size,
        rewrites=tuple(f"{one.rewrite} '{one.name}': {one.note}." for one in planned.applied),
        glmm=glmm.describe(program),
    )
