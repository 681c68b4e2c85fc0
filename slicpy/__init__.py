"""Write a Bayesian model once; sample, edit, cross-validate and export it."""

import types as _types

from slicpy import errors as _errors
from slicpy.cv.scores import Score, compare
from slicpy.cv.verb import cv
from slicpy.errors import (
    ConvergenceWarning,
    FileError,
    ModelError,
    ParseError,
    TooLarge,
)
from slicpy.formulas import formula
from slicpy.glmm import SVI
from slicpy.inference.fit import Fit
from slicpy.inference.inits import inits
from slicpy.inference.log_density import log_density, logp
from slicpy.inference.sampling import sample
from slicpy.language import vocabulary as _vocabulary
from slicpy.language.extending import forward, reverse, rewrite, rewrite_expressions, statements
from slicpy.language.inspection import activity
from slicpy.language.model import Model, do, revise, unpin
from slicpy.language.text_form import parse, user_functions
from slicpy.language.vocabulary import (
    arange,
    array,
    contrasts,
    distribution,
    eye,
    factor,
    full,
    input,
    interaction,
    labels,
    levels,
    log1mexp,
    log_softmax,
    logsumexp,
    ones,
    opaque,
    per_level,
    scan,
    segment_sum,
    softmax,
    softplus,
    solve_triangular,
    take,
    typed,
    zeros,
)
from slicpy.model.distribution import Distribution
from slicpy.model.expr import Expr
from slicpy.model.program import Statement
from slicpy.nuts import NUTS
from slicpy.passes.activity import Activity
from slicpy.plots import (
    plot_compare,
    plot_effects,
    plot_elbo,
    plot_predictive,
    plot_scores,
    plot_trace,
)
from slicpy.prediction.verbs import predict, simulate
from slicpy.stan import to_stan
from slicpy.storage import load, save
from slicpy.views import explain, graph

__version__ = "0.1.0"

globals().update(_vocabulary.CONSTRUCTORS)  # sl.normal and the rest, one for each family's record

# Editors and type checkers read these names from `__init__.pyi`, which tests/test_api.py writes.
__all__ = sorted(
    name
    for name, value in globals().items()
    if not name.startswith("_") and not isinstance(value, _types.ModuleType)
)


def __getattr__(name: str) -> object:
    raise AttributeError(f"slicpy has no '{name}'. {_errors.suggestion(name, __all__)}")
