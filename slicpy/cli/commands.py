"""One function for each command."""

from __future__ import annotations

import os
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import slicpy as sl
from slicpy.cli.inputs import assigned, fitted_as, model_from, new_rows
from slicpy.cli.output import report, show, tell
from slicpy.cli.predictions import by_row
from slicpy.errors import ModelError, listing
from slicpy.inference.sampling import check_drawable, check_outcomes
from slicpy.language.model import program_of
from slicpy.passes.resolve import resolve, resolve_bound
from slicpy.prediction.verbs import predict_with
from slicpy.storage.atomic import check_writable


def check(options: Namespace) -> None:
    program = program_of(model_from(options))
    unbound = resolve_bound(program).unbound
    if not options.data:
        show(
            f"The model reads well. It needs {listing(unbound)}."
            if unbound
            else "The model reads well."
        )
        return
    resolved = resolve(program)
    check_outcomes(program)
    check_drawable(resolved)
    observed, sampled = (
        sum(site.value.size for site in sites) for sites in (resolved.observed, resolved.parameters)
    )
    show(f"The model and its data agree: {observed:,} observed values, {sampled:,} parameters.")


def explain(options: Namespace) -> None:
    model = model_from(options)
    show(f"{str(model).rstrip()}\n\n{sl.explain(model)}")


def sample(options: Namespace) -> None:
    _check_outputs(options, [options.model, *options.data])
    method, model = _method(options), model_from(options)
    program = program_of(model)
    known = sl.activity(model)
    for name in set(options.names or ()) - known.keys():
        program[name]  # A misspelt name is found before the fit, not after it.
    sizes = {"draws": options.draws, "chains": options.chains}
    fit = sl.sample(model, method, **sizes, seed=options.seed, progress=not options.quiet)
    _save(fit, options)
    if fit.complete or not options.output:
        _report_summary(fit, options)
    if not fit.complete:
        raise KeyboardInterrupt


def _method(options: Namespace) -> Any:
    chosen = {"warmup": options.warmup, "target_accept": options.target_accept}
    given = {name: value for name, value in chosen.items() if value is not None}
    if given and options.method == "svi":
        raise ModelError("--warmup and --target-accept are for --method nuts.")
    return sl.SVI() if options.method == "svi" else sl.NUTS(**given)


def summary(options: Namespace) -> None:
    _check_outputs(options, [options.fit])
    _report_summary(sl.load(options.fit), options)


def _report_summary(fit: sl.Fit, options: Namespace) -> None:
    report(fit.summary(options.names).reset_index(names="name"), options.csv)


def predict(options: Namespace) -> None:
    _check_outputs(options, [options.fit, *options.data])
    fit = sl.load(options.fit)
    table = new_rows(options, options.data, fit, with_outcomes=False) if options.data else None
    values = assigned(options.set, fitted_as(fit, "text"))
    prediction = predict_with(fit, table, options.seed, values)
    _save(prediction, options)
    report(by_row(prediction, options.names), options.csv)


def cv(options: Namespace) -> None:
    _check_outputs(options, [*options.fits, *filter(None, [options.held_out])])
    scores = {}
    for file in options.fits:
        fit, held_out = sl.load(file), None
        if options.held_out:
            held_out = new_rows(options, [options.held_out], fit, with_outcomes=True)
        how = {"exact": options.exact, "folds": options.folds, "seed": options.seed}
        scores[file] = sl.cv(fit, held_out, options.by, **how, progress=not options.quiet)
        if not scores[file].complete:
            raise KeyboardInterrupt
    if len(scores) > 1:
        report(sl.compare(scores).reset_index(names="fit"), options.csv)
        return
    [score] = scores.values()
    clusters = score.pointwise.index
    columns = {"elpd": score.pointwise, "pareto_k": score.pareto_k}
    table = pd.DataFrame({name: np.asarray(values) for name, values in columns.items()})
    table["refitted"] = clusters.isin(score.refitted)
    labels = clusters if clusters.name else clusters + 1  # Rows count from 1, as in `predict`.
    table.insert(0, clusters.name or "row", labels, allow_duplicates=True)
    report(table, options.csv)
    total = f"elpd {score.elpd:.2f} (se {score.se:.2f}) over {len(clusters):,} clusters"
    (tell if options.csv == "-" else show)(total)


def stan(options: Namespace) -> None:
    program = sl.to_stan(model_from(options))
    if options.output is None:
        show(program.code.rstrip())
    else:
        path = program.save(options.output)
        _note(options, f"wrote {path} and {path.with_name('data.json')}.")


def _check_outputs(options: Namespace, inputs: list[str]) -> None:
    """Before the work, so that none is lost, and so that no input is written over."""
    taken = {Path(file).resolve() for file in inputs if os.path.exists(file)}
    output = getattr(options, "output", None)
    if output and output.suffix.lower() in (".csv", ".tsv", ".txt"):
        raise ModelError(f"-o saves draws as netCDF. For the table, write --csv {output}.")
    for path in [Path(file) for file in (output, options.csv) if file and file != "-"]:
        if path.resolve() in taken:
            raise ModelError(f"{path} is already in use by this command. Write to another file.")
        check_writable(path)
        taken.add(path.resolve())


def _save(fit: sl.Fit, options: Namespace) -> None:
    if options.output:
        sl.save(fit, options.output)
        _note(options, f"saved {options.output}.")


def _note(options: Namespace, message: str) -> None:
    if not options.quiet:
        tell(message)
