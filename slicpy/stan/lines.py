"""Lines of Stan: grouping them, dropping the unread, joining loops, and breaking long ones."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from slicpy.stan.sizes import Shape, Whole
from slicpy.stan.symbols import MARK, marks

WIDTH = 100
_ASSIGNED = re.compile(rf"^ *({MARK.pattern})(?:\[.*\])? \+?= ", re.MULTILINE)
# The spaces at which a line may break, in groups from the loosest binding to the tightest.
_BREAKS = re.compile(r"((?<=,) )|( (?=[?:] ))|( (?=\|\| |&& ))|( (?=[-+] ))|( (?=\.?[*/] ))")


@dataclass(frozen=True)
class Passage:
    """Lines that can go if nothing later reads what they define. If that is nothing, they stay."""

    lines: list[str]
    defines: frozenset[str] = frozenset()


Scope = list[Passage]


def pruned(scope: Scope, needed: set[str] | None = None) -> list[str]:
    needed, kept = set(needed or ()), []
    for passage in reversed(scope):
        if not passage.defines or passage.defines & needed:
            needed |= marks(passage.lines)
            kept.append(passage.lines)
    return [line for lines in reversed(kept) for line in lines]


def braced(head: str, lines: Sequence[str]) -> list[str]:
    return [f"{head} {{".lstrip(), *(f"  {line}" for line in lines), "}"]


def looped(counters: Sequence[Whole], shape: Shape, lines: list[str]) -> list[str]:
    for counter, length in reversed(list(zip(counters, shape))):
        end = length if length.is_simple else f"({length})"
        lines = braced(f"for ({counter} in 1:{end})", lines)
    return lines


def fused(lines: list[str]) -> list[str]:
    """With neighbouring loops over one range joined, where neither touches what the other sets."""
    statements: list[list[str]] = []
    for line in lines:
        if line.startswith((" ", "}")):
            statements[-1].append(line)
        else:
            statements.append([line])
    kept: list[list[str]] = []
    for statement in statements:
        if kept and _can_fuse(kept[-1], statement):
            body = [line[2:] for line in (*kept[-1][1:-1], *statement[1:-1])]
            kept[-1] = braced(statement[0].removesuffix(" {"), fused(body))
        else:
            kept.append(statement)
    return [line for statement in kept for line in statement]


def _can_fuse(first: list[str], second: list[str]) -> bool:
    if first[0] != second[0] or not first[0].startswith("for "):
        return False
    for one, other in ((first, second), (second, first)):
        text = "\n".join(one)
        if "break;" in text or marks(other).intersection(_ASSIGNED.findall(text)):
            return False
    return True


def wrapped(line: str) -> str:
    """Long lines break where the fewest brackets are open, and there at the loosest operator."""
    if "//" in line or '"' in line:
        return line.rstrip()
    indent, rows = line[: len(line) - len(line.lstrip())] + "    ", []
    while len(line) > WIDTH:
        gaps = list(_BREAKS.finditer(line, WIDTH // 4, WIDTH + 3))
        if not gaps:
            break
        cut = min(reversed(gaps), key=_tightness).start()
        rows.append(line[:cut])
        line = indent + line[cut + 1 :]
    return "\n".join([*rows, line.rstrip()])


def _tightness(gap: re.Match[str]) -> tuple[int, int | None]:
    before = gap.string[: gap.start()]
    return sum(map(before.count, "([")) - sum(map(before.count, ")]")), gap.lastindex
