"""The algebra of terms, as R's `terms` and lme4's `findbars` define it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from slicpy.errors import ModelError
from slicpy.formulas.syntax import Tree

MOST_TERMS = 2000
BARS = ("|", "||")

Term = tuple[Tree, ...]
"""A product of variables. A variable is a column or a call."""


class Grouped(NamedTuple):
    """Effects that vary together, by the combinations of the variables in `group`."""

    intercept: bool
    terms: list[Term]
    group: Term


@dataclass
class Terms:
    """The right side of a formula. `terms` has single variables first, then pairs, and so on."""

    intercept: bool = True
    terms: list[Term] = field(default_factory=list)
    offsets: list[Tree] = field(default_factory=list)
    groups: list[Grouped] = field(default_factory=list)


def label(term: Term) -> str:
    return ":".join(map(str, term))


def expand(tree: Tree, others: Sequence[str] = ()) -> Terms:
    """`others` are the columns that a dot stands for."""
    algebra = _Algebra(others)
    terms = algebra.terms(tree, adds=True)
    result, place = Terms(algebra.intercept), algebra.variables
    for term in sorted(terms, key=len):
        special = [v for v in term if v.is_chain(*BARS) or v.is_call("offset")]
        if not special:
            result.terms.append(tuple(sorted(term, key=place.__getitem__)))
        elif len(term) > 1:
            raise ModelError(f"({special[0]}) cannot be part of an interaction. Join it with +.")
        elif not term[0].is_call("offset"):
            result.groups += _grouped(term[0])
        elif len(term[0].parts) == 1:
            result.offsets += term[0].parts
        else:
            raise ModelError(f"{term[0]} must have one argument, as in offset(log(exposure)).")
    return result


def _grouped(bar: Tree) -> list[Grouped]:
    if len(bar.parts) > 2:
        raise ModelError(f"({bar}) has two bars. Bracket each group term: (1 | a) + (1 | b).")
    effects, groups = map(expand, bar.parts)
    if effects.groups or effects.offsets or groups.groups or groups.offsets or not groups.terms:
        raise ModelError(f"({bar}) must have terms before its bar, and grouping columns after it.")
    if not (effects.intercept or effects.terms):
        raise ModelError(f"({bar}) has no effect in it. For a varying intercept write (1 | ...).")
    blocks = [(effects.intercept, effects.terms)]
    if bar.is_chain("||"):
        blocks = [(True, [])] * effects.intercept + [(False, [term]) for term in effects.terms]
    return [Grouped(*block, group) for group in groups.terms for block in blocks]


def _distinct(terms: Iterable[Term]) -> list[Term]:
    found: dict[frozenset[Tree], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
        if len(found) > MOST_TERMS:
            raise ModelError(f"A formula may expand to at most {MOST_TERMS:,} terms.")
    return list(found.values())


def _products(left: list[Term], right: list[Term]) -> list[Term]:
    if len(left) * len(right) > 100 * MOST_TERMS:
        raise ModelError(f"A formula may expand to at most {MOST_TERMS:,} terms.")
    return _distinct(a + b for a in left for b in right)


def _within(left: list[Term], right: list[Term]) -> list[Term]:
    return _products(left, [sum(right, ())])


_OPERATORS: dict[str, Callable[[list[Term], list[Term]], list[Term]]] = {
    ":": _products,
    "*": lambda left, right: _distinct(left + right + _products(left, right)),
    "/": lambda left, right: _distinct(left + _products([sum(left, ())], right)),
    "%in%": _within,
}


class _Algebra:
    def __init__(self, others: Sequence[str]) -> None:
        self.others, self.intercept = others, True
        self.variables: dict[Tree, int] = {}

    def terms(self, tree: Tree, adds: bool) -> list[Term]:
        """Under a minus sign `adds` is false, and there 0 and 1 swap their meanings."""
        tree = tree.bare()
        if tree.kind == "number" and tree.value in (0, 1):
            self.intercept = bool(tree.value) == adds
            return []
        if tree == Tree("name", ".") and self.others:
            return [self._variable(Tree("name", column)) for column in self.others]
        if tree.kind in ("name", "call") or tree.is_chain(*BARS):
            return [self._variable(tree)]
        if tree.kind == "prefix" and tree.value in "+-":
            return self._sum([tree.value], tree.parts, adds)
        if tree.is_chain("+", "-"):
            return self._sum(["+", *tree.value], tree.parts, adds)
        if tree.is_chain("^"):
            return self._power(tree, adds)
        if tree.kind == "chain" and set(tree.value) <= set(_OPERATORS):
            result = self.terms(tree.parts[0], adds)
            for operator, part in zip(tree.value, tree.parts[1:]):
                other = self.terms(part, adds)
                if not (result and other):
                    raise ModelError(f"{tree} is not a term. For arithmetic write I({tree}).")
                result = _OPERATORS[operator](result, other)
            return result
        if tree.kind == "string":
            raise ModelError(f"{tree} is text. For the column of that name, write `{tree.value}`.")
        if tree.kind == "number":
            raise ModelError(f"{tree} is not a term. Put arithmetic inside I(), as in I(2 * x).")
        return [self._variable(tree)]

    def _variable(self, tree: Tree) -> Term:
        self.variables.setdefault(tree, len(self.variables))
        return (tree,)

    def _sum(self, signs: list[str], parts: Sequence[Tree], adds: bool) -> list[Term]:
        found: dict[frozenset[Tree], Term] = {}
        for sign, part in zip(signs, parts):
            for term in self.terms(part, adds == (sign == "+")):
                if sign == "+":
                    found.setdefault(frozenset(term), term)
                else:
                    found.pop(frozenset(term), None)
        return _distinct(found.values())

    def _power(self, tree: Tree, adds: bool) -> list[Term]:
        base, order = self.terms(tree.parts[0], adds), tree.parts[1].bare().value
        if not isinstance(order, int) or order < 1 or len(base) < 2:
            raise ModelError(
                f"Among terms, ^ takes a sum and a whole number: (a + b + c)^2 is all pairs. "
                f"For a power write I({tree})."
            )
        result = base
        for _ in range(min(order, len(base)) - 1):
            result = _products(result, base)
        return result


def contrasted(
    intercept: bool, terms: list[Term], is_factor: Callable[[Tree], bool]
) -> list[set[Tree]]:
    """For each term, the factors that leave out their baseline because earlier terms span it."""
    sets, found = [frozenset(term) for term in terms], []
    for place, whole in enumerate(sets):
        rests = {variable: whole - {variable} for variable in whole if is_factor(variable)}
        earlier = [frozenset(), *sets[:place]]
        found.append({v for v, rest in rests.items() if any(rest <= e for e in earlier)})
    if not intercept:
        for term, chosen in zip(terms, found):
            if chosen:
                chosen.remove(next(variable for variable in term if variable in chosen))
                break
    return found
