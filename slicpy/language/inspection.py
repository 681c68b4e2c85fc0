"""Looking at a model."""

from __future__ import annotations

from slicpy.language.model import Model, program_of
from slicpy.passes.activity import Activity, classify


def activity(model: Model) -> dict[str, Activity]:
    """Each name's part: data, transformed data, parameter, transformed parameter or generated."""
    return dict(classify(program_of(model)).activity)
