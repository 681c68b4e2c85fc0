"""The file: ArviZ's groups, and one more that describes the model and points into them."""

from __future__ import annotations

import importlib.metadata
import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from slicpy.errors import FileError, ModelError
from slicpy.inference.fit import Fit
from slicpy.inference.memory import check_fits
from slicpy.storage.atomic import check_writable, replacing
from slicpy.storage.codec import Decoder, Encoder, Placed, digest, parsed
from slicpy.storage.records import Record, fit_from, fit_record, model_record, program_from

FORMAT_VERSION = 1
GROUP = "slicpy"
MOST_COMPUTED_NUMBERS = 1 << 25  # A larger quantity that can be computed again is left out.
_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_DAMAGE = OSError, KeyError, ValueError, TypeError, IndexError, RuntimeError, OverflowError


def write_fit(fit: Fit, path: Path, asked: list[str]) -> None:
    import h5netcdf

    check_writable(path)
    tree, record = _tree_and_record(fit, asked)
    encode = Encoder()
    model = model_record(fit.resolved.program)
    parts = {"model": model, "fit": record}
    content = {part: {k: encode(v) for k, v in items.items()} for part, items in parts.items()}
    manifest = np.frombuffer(json.dumps(content).encode(), np.uint8)
    if encode.foreign:
        warnings.warn(
            f"Values of type {', '.join(sorted(encode.foreign))} are saved as text, since a file "
            "holds no code. The loaded fit knows them by that text.",
            stacklevel=3,
        )
    with replacing(path) as draft:
        tree.to_netcdf(draft, engine="h5netcdf")
        with h5netcdf.File(draft, "a") as file:
            group = file.create_group(GROUP)
            group.attrs["format_version"] = FORMAT_VERSION
            group.attrs["written_by"] = np.bytes_(importlib.metadata.version("slicpy"))
            group.attrs["manifest_sha256"] = np.bytes_(digest(manifest))
            group.attrs["model"] = model["text"].encode(errors="backslashreplace").decode()
            _write_bytes(group, "manifest", [manifest])
            _write_bytes(group, "bytes", encode.pieces)


def _tree_and_record(fit: Fit, asked: list[str]) -> tuple[Any, Record]:
    """ArviZ's groups, and a record that refers to their draws and does not repeat them."""
    from slicpy.inference.reports import data_tree, exported_names

    quantities = fit.quantities
    names = [
        name
        for name in fit.names
        if name in quantities.stored
        or quantities.count * quantities.arrays[name].size <= MOST_COMPUTED_NUMBERS
    ]
    names = list(dict.fromkeys([*names, *quantities.stored, *asked]))
    tree, exported = data_tree(fit, names), exported_names(fit, names)
    draws = {}
    for name, (group, variable) in exported.items():
        values = tree[group].to_dataset()[variable].to_numpy()
        draws[name] = Placed(
            f"/{group}/{variable}", values.reshape(quantities.count, *values.shape[2:])
        )
    computed = {name: draws[name] for name in names if name not in quantities.stored}
    record = fit_record(fit, computed)  # type: ignore[arg-type]
    record["parameters"] = {name: draws[name] for name in quantities.stored}
    record["stats"] = {k: Placed(f"/sample_stats/{k}", v) for k, v in fit.stats.items()}
    return tree, record


def _write_bytes(group: Any, name: str, pieces: list[np.ndarray]) -> None:
    group.dimensions[f"{name}_length"] = max(sum(map(len, pieces)), 1)  # 0 would mean unlimited
    variable, start = group.create_variable(name, (f"{name}_length",), np.uint8), 0
    for piece in filter(len, pieces):
        variable[start : start + len(piece)] = piece
        start += len(piece)


def read_fit(path: Path, functions: Mapping[str, Any]) -> Fit:
    with path.open("rb") as stream:
        if stream.read(len(_SIGNATURE)) != _SIGNATURE:
            raise FileError(f"{path} is not a saved fit: sl.save writes netCDF-4, and this is not.")
    check_fits(path.stat().st_size, f"Loading {path}", "Open it lazily, with xarray.open_datatree.")
    try:
        with h5py.File(path, "r", locking=False) as file:
            model, record = _records(file, path)
    except ModelError:
        raise
    except _DAMAGE as error:
        message = f"{path} is damaged or incomplete ({error}). Copy it again, or save the fit anew."
        raise FileError(message) from None
    return fit_from(record, program_from(model, functions, str(path)), functions, str(path))


def _records(file: h5py.File, path: Path) -> tuple[Record, Record]:
    if GROUP not in file:
        raise FileError(
            f"{path} is a netCDF or HDF5 file, but sl.save did not write it, so it has no model. "
            "For its draws, use xarray.open_datatree."
        )
    group = file[GROUP]
    if (version := int(np.asarray(group.attrs["format_version"]).item())) > FORMAT_VERSION:
        raise FileError(
            f"{path} has format version {version}, and this slicpy reads up to {FORMAT_VERSION}. "
            "Upgrade slicpy. Its draws open as they are, with xarray.open_datatree."
        )
    manifest, checksum = group["manifest"][()], group.attrs["manifest_sha256"]
    if digest(manifest) != (checksum.decode() if isinstance(checksum, bytes) else checksum):
        raise ValueError("its manifest differs from its checksum")
    run, content = group["bytes"], parsed(manifest)
    decode = Decoder(lambda start, stop: run[start:stop], lambda place: file[place][()])
    model, record = ({k: decode(v) for k, v in content[part].items()} for part in ("model", "fit"))
    return model, record
