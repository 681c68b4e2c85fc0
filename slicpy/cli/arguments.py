"""The command line and its help."""

from __future__ import annotations

import argparse
import codecs
import importlib.metadata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

EPILOG = """\
examples:
  slicpy sample "Reaction ~ Days + (Days | Subject)" sleep.csv -o fit.nc
  slicpy predict fit.nc new.csv --csv predictions.csv
  slicpy cv fit.nc simpler.nc --by Subject
  slicpy stan model.slic data.json -o folder

exit codes: 0 done, 1 a fault in the model, data or a file, 2 a wrong command line,
3 done with a warning under --strict, 130 interrupted"""
DATA_HELP = "a CSV, Parquet or Stan JSON file; - is standard input"
Parser = argparse.ArgumentParser


def parsed(argv: Sequence[str]) -> argparse.Namespace:
    parser = Parser(
        "slicpy",
        description="Check, fit, cross-validate and export Bayesian models.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=importlib.metadata.version("slicpy"))
    choices = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (purpose, parts) in COMMANDS.items():
        command = choices.add_parser(
            name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}."
        )
        for add_part in parts:
            add_part(command)
        add = command.add_argument
        add("-q", "--quiet", action="store_true", help="show no progress and no notes")
        add("--strict", action="store_true", help="exit with 3 after a warning, such as of R-hat")
    if argv and argv[0] in COMMANDS:  # Only so may options stand between the files.
        options = argparse.Namespace(command=argv[0])
        return choices.choices[argv[0]].parse_intermixed_args(argv[1:], options)
    return parser.parse_args(argv)


def _checked(convert: Callable[[str], Any], holds: Callable[[Any], Any], wanted: str) -> Any:
    def read(text: str) -> Any:
        try:
            if holds(value := convert(text)):
                return value
        except (ValueError, LookupError):
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")

    return read


def _whole(least: int) -> Any:
    return _checked(int, lambda value: value >= least, f"a whole number from {least} up")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


_assignment = _checked(lambda text: text.split("=", 1), lambda pair: len(pair) == 2, "NAME=VALUE")


def _model(parser: Parser) -> None:
    parser.add_argument("model", help='a .slic file, or a formula such as "y ~ x + (1 | g)"')
    parser.add_argument("data", nargs="*", help=DATA_HELP)
    add = parser.add_argument_group("the model").add_argument
    add("--family", help="for a formula: gaussian (the default), bernoulli, poisson, ...")
    add("--link", help="for a formula: probit or cloglog, in place of the logit")
    add("--set", **_repeated("NAME=VALUE"), help="bind an input or pin a variable; VALUE is JSON")
    add("--do", **_repeated("NAME=VALUE"), help="intervene: set a value and drop its density")


def _repeated(metavar: str) -> dict[str, Any]:
    return {"action": "append", "default": [], "type": _assignment, "metavar": metavar}


def _reading(parser: Parser) -> None:
    add = parser.add_argument_group("reading data").add_argument
    columns: dict[str, Any] = {"action": "extend", "type": _names, "metavar": "A,B", "default": []}
    add("--labels", **columns, help="columns that are labels, whatever they look like")
    add("--numbers", **columns, help="columns that are numbers, even with leading zeros")
    add("--order", **_repeated("COLUMN=LOW,HIGH"), help="a column's categories, in order")
    add(
        "--missing",
        choices=["refuse", "drop", "infer"],
        default="refuse",
        help="for a missing value that the model needs: refuse (the default), drop its row, or "
        "infer it if it has a distribution",
    )
    add("--decimal", choices=["point", "comma"], help="the decimal mark, where a file is ambiguous")
    encoding = _checked(
        str, lambda name: codecs.lookup(name) and "".encode(name) is not None, "an encoding"
    )
    add("--encoding", type=encoding, help="for text that is not Unicode, such as cp1252")


def _sampling(parser: Parser) -> None:
    add = parser.add_argument_group("sampling").add_argument
    add("--method", choices=["nuts", "svi"], type=str.lower, default="nuts", help="svi fits GLMMs")
    add("--draws", type=_whole(1), default=1000, metavar="N", help="a chain (default 1000)")
    add("--chains", type=_whole(1), default=4, metavar="N", help="default 4")
    add("--warmup", type=_whole(0), metavar="N", help="by default, until adaptation has settled")
    share = _checked(float, lambda value: 0 < value < 1, "a number between 0 and 1")
    add("--target-accept", type=share, metavar="P", help="default 0.8; raise it if draws diverge")


def _seed(parser: Parser) -> None:
    parser.add_argument("--seed", type=_whole(0), metavar="N", help="makes the result repeatable")


def _table(parser: Parser) -> None:
    parser.add_argument(
        "--csv", metavar="FILE", help="write the table as CSV; - is standard output"
    )


def _results(parser: Parser) -> None:
    _table(parser)
    parser.add_argument("--names", type=_names, metavar="A,B", help="the quantities to report")


def _saving(parser: Parser) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.nc", help="save the draws")


def _fit(parser: Parser) -> None:
    parser.add_argument("fit", help="a file from `slicpy sample -o` or sl.save")


def _new_rows(parser: Parser) -> None:
    parser.add_argument("data", nargs="*", help=f"{DATA_HELP}; by default the fitted rows")
    parser.add_argument("--set", **_repeated("NAME=VALUE"), help="set any input or variable")


def _folds(parser: Parser) -> None:
    add = parser.add_argument
    add("fits", nargs="+", metavar="fit", help="a saved fit; several are compared")
    add("--by", metavar="COLUMN", help="the clusters, if the model has several kinds")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--held-out", metavar="DATA", help="score this file's clusters, not the fitted ones")
    add("--folds", type=_whole(2), metavar="K", help="refit K times, each without some clusters")
    add("--exact", action="store_true", help="refit without each cluster")


def _folder(parser: Parser) -> None:
    purpose = "write model.stan and data.json there; by default the program is printed"
    parser.add_argument("-o", "--output", type=Path, metavar="FOLDER", help=purpose)


COMMANDS: dict[str, tuple[str, list[Callable[[Parser], None]]]] = {
    "check": ("find faults in a model, and in its data if given", [_model, _reading]),
    "explain": ("show a model's statements, and each name's role and shape", [_model, _reading]),
    "sample": (
        "fit a model, and summarise its posterior",
        [_model, _saving, _results, _seed, _sampling, _reading],
    ),
    "summary": ("summarise a saved fit", [_fit, _results]),
    "predict": (
        "predict new rows from a saved fit",
        [_fit, _new_rows, _saving, _results, _seed, _reading],
    ),
    "cv": ("cross-validate saved fits by cluster", [_folds, _table, _seed, _reading]),
    "stan": ("export a model, with its data, to Stan", [_model, _folder, _reading]),
}
