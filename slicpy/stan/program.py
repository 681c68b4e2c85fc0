"""What `sl.to_stan` returns."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from slicpy.errors import ModelError
from slicpy.model.program import Program
from slicpy.passes.density import as_written, parameter_values
from slicpy.stan.inputs import as_json
from slicpy.stan.layout import assembled
from slicpy.stan.statements import Export

Start = Mapping[str, Any]


class StanProgram:
    """A model as Stan takes it.

    Attributes:
        code: The program.
        data: Its data, ready for `json.dump`. Inputs that were only declared are left out.
        names: The Stan name of each of the model's names that the program has.
        labels: For each size in `data` that counts levels, their labels in Stan's order.
    """

    def __init__(self, program: Program) -> None:
        export = Export(program)
        text = assembled(export)
        self.code, self.data, self.names = text.code, text.data, text.names
        self.labels: dict[str, list[Any]] = {}
        for levels, size in export.inputs.levels.items():
            name = text.marks.get(str(export.w.sizes.simplest(size)))
            if name in self.data:
                self.labels.setdefault(name, levels.labels.tolist())
        self._resolved, self._is_bound = export.resolved, not export.unbound
        self._sampled = {n: (text.marks[s.mark], s.is_free) for n, s in export.sampled.items()}

    def __str__(self) -> str:
        return self.code

    def __repr__(self) -> str:
        return f"<Stan program of {self.code.count(chr(10))} lines; print it to read it>"

    def inits(self, values: Start) -> dict[str, Any]:
        """Values of parameters under the model's names, as starting values for Stan."""
        if not self._is_bound:
            raise ModelError("Starting values need the sizes of the data. Bind the data first.")
        space = as_written(self._resolved)
        position = space.unconstrain(values, np.zeros(space.dim))
        starts = {}
        for name, array in parameter_values(space.sites, values).items():
            site, (stan_name, is_free) = self._resolved.sites[name], self._sampled[name]
            value = position[space.places[name]] if is_free else array.value
            if site.missing is None and is_free:
                value = value.reshape(site.law.support.free_shape(site.shape))
            elif site.missing is not None and not is_free:
                value = value[site.missing]
            starts[stan_name] = as_json(value)
        return starts

    def save(
        self, folder: str | os.PathLike[str], inits: Start | Sequence[Start] | None = None
    ) -> Path:
        """Write `model.stan` and `data.json`, and give the path of the program.

        `inits` adds `inits.json`. A list, with an item for each chain, adds `inits_1.json` and on.
        """
        documents = {"data": self.data}
        if isinstance(inits, Mapping):
            documents["inits"] = self.inits(inits)
        elif isinstance(inits, Sequence) and all(isinstance(one, Mapping) for one in inits):
            documents |= {f"inits_{n}": self.inits(one) for n, one in enumerate(inits, 1)}
        elif inits is not None:
            raise ModelError(
                "inits must be a dict of values by name, or a list with one for each chain, "
                "such as [starts(chain) for chain in range(4)] for starts = sl.inits(model)."
            )
        path = Path(folder)
        path.mkdir(parents=True, exist_ok=True)
        for name, document in documents.items():
            (path / f"{name}.json").write_text(json.dumps(document) + "\n", encoding="utf-8")
        (path / "model.stan").write_text(self.code, encoding="utf-8")
        return path / "model.stan"
