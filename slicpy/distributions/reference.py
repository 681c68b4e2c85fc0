"""The manual's table of distributions: `python -m slicpy.distributions.reference` prints it."""

from __future__ import annotations

from slicpy.arrays import variable
from slicpy.distributions import FAMILIES, Combination, Family


def _support(family: Family) -> str:
    if isinstance(family, Combination):
        return "from its parts"
    if not callable(family.support):
        return family.support.describe()
    leaves = [variable(name, (2,) * domain.rank) for name, domain in family.domains.items()]
    return family.law(*leaves).support.describe()


def table() -> str:
    rows = [f"| `{f!r}` | {_support(f)} | {f.doc} |" for f in FAMILIES.values()]
    return "\n".join(["| Distribution | Support | Meaning |", "|---|---|---|", *rows])


if __name__ == "__main__":
    print(table())
