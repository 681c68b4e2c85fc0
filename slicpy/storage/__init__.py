"""Saved fits: a fit becomes a record of plain data, and the record a netCDF file."""

from __future__ import annotations

import copyreg
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from slicpy.inference.fit import Fit
from slicpy.prediction.result import Prediction
from slicpy.storage.records import reduced

copyreg.pickle(Fit, reduced)
copyreg.pickle(Prediction, reduced)


def save(fit: Fit, path: str | os.PathLike[str], names: str | Sequence[str] = ()) -> None:
    """Write a fit, with its model and data, to one netCDF file that ArviZ also opens.

    An existing file is replaced only once the new one is whole.

    Args:
        names: Quantities to write besides the usual ones, such as "y_likelihood". The loaded fit
            has every quantity either way; this is for other programs that read the file.
    """
    from slicpy.storage.netcdf import write_fit

    if not isinstance(fit, Fit):
        raise TypeError(f"sl.save takes a fit and then a path, not a {type(fit).__name__} first.")
    write_fit(fit, Path(path).expanduser(), [names] if isinstance(names, str) else list(names))


def load(path: str | os.PathLike[str], functions: Mapping[str, Any] | None = None) -> Fit:
    """Read a fit that `sl.save` wrote. No code in the file is run.

    Args:
        functions: The model's opaque functions and distributions of your own, by name, as
            `sl.user_functions(model)` gives them.
    """
    from slicpy.storage.netcdf import read_fit

    return read_fit(Path(path).expanduser(), functions or {})
