"""Mixed-model formulas, with lme4's meaning, as ordinary models."""

from slicpy.formulas.build import formula

__all__ = ["formula"]
