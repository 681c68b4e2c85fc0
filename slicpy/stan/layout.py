"""Assembles the blocks into the text of a program, and gives every mark its name."""

from __future__ import annotations

from typing import Any, NamedTuple

from slicpy.stan import library
from slicpy.stan.blocks import Blocks
from slicpy.stan.lines import braced, pruned, wrapped
from slicpy.stan.symbols import MARK, marks


class Text(NamedTuple):
    """`marks` and `names` give the Stan names of marks and of the user's names."""

    code: str
    data: dict[str, Any]
    names: dict[str, str]
    marks: dict[str, str]


def assembled(export: Blocks) -> Text:
    w, sizes = export.w, export.w.sizes

    def expanded(lines: list[str]) -> list[str]:
        return [sizes.expanded(line) for line in lines]

    later = {
        "parameters": export.parameters,
        "transformed parameters": export.transformed,
        "model": pruned(export.model),
        "generated quantities": export.imputations + export.generated,
    }
    later = {name: expanded(lines) for name, lines in later.items()}
    needed = marks(line for lines in later.values() for line in lines)
    derived = _checks(export) + expanded(pruned(w.transformed_data, needed | w.kept))
    needed |= marks(derived)
    declarations, conversions, values, aliases = export.inputs.declared(needed)
    blocks = {
        "functions": pruned(w.functions, needed),
        "data": declarations,
        "transformed data": expanded(conversions) + derived,
        **later,
    }
    every_line = [line for lines in blocks.values() for line in lines]
    helpers = library.called_by("\n".join(every_line))
    sources = [line for source in helpers.values() for line in (*source.splitlines(), "")]
    blocks["functions"] = [*sources, *blocks["functions"]][:-1]

    chosen, names = w.symbols.named(_scopes(blocks, aliases), helpers)
    chosen |= {mark: chosen[name] for mark, name in aliases.items()}
    lines = [
        wrapped(MARK.sub(lambda mark: chosen[mark[0]], line))
        for name, body in blocks.items()
        if body or name == "model"
        for line in braced(name, body)
    ]
    data = {chosen[mark]: value for mark, value in values.items()}
    return Text("\n".join(lines) + "\n", data, names, chosen)


def _checks(export: Blocks) -> list[str]:
    """Tests of the sizes that must agree, where the declarations do not see to it."""
    sizes, lines = export.w.sizes, []
    pairs = [tuple(map(sizes.simplest, pair)) for pair in sizes.checks if not sizes.same(*pair)]
    for a, b in dict.fromkeys(pairs):
        failure = sizes.expanded(f'reject("{a} must equal {b}");')
        lines += braced(sizes.expanded(f"if ({a} != {b})"), [failure])
    return lines


def _scopes(blocks: dict[str, list[str]], aliases: dict[str, str]) -> dict[str, int | None]:
    """For each mark, the number of the one outermost pair of braces that has it, if any."""
    scopes: dict[str, int | None] = {}
    number = 0
    for name, lines in blocks.items():
        number += 1
        for line in lines:
            is_local = name == "model" or line.startswith(" ")
            number += not is_local
            for written in MARK.findall(line):
                mark = aliases.get(written, written)
                scopes[mark] = number if is_local and scopes.get(mark, number) == number else None
    return scopes
