"""Write a Bayesian model once; sample, edit, cross-validate and export it."""

from typing import Any

from slicpy.cv.scores import Score, compare
from slicpy.cv.verb import cv
from slicpy.errors import (
    ConvergenceWarning,
    FileError,
    ModelError,
    ParseError,
    TooLarge,
    suggestion,
)
from slicpy.formulas import formula
from slicpy.glmm import SVI
from slicpy.inference.fit import Fit
from slicpy.inference.inits import inits
from slicpy.inference.log_density import log_density, logp
from slicpy.inference.sampling import sample
from slicpy.language.extending import forward, reverse, rewrite, rewrite_expressions, statements
from slicpy.language.inspection import activity
from slicpy.language.model import Model, do, revise, unpin
from slicpy.language.text_form import parse, user_functions
from slicpy.language.vocabulary import (
    CONSTRUCTORS,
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
from slicpy.prediction.verbs import predict, simulate
from slicpy.stan import to_stan
from slicpy.storage import load, save
from slicpy.views import explain, graph

globals().update(CONSTRUCTORS)  # sl.normal and the rest, one for each family's record


def __getattr__(name: str) -> Any:
    public = [known for known in globals() if not known.startswith("_")]
    raise AttributeError(f"slicpy has no '{name}'. {suggestion(name, public)}")
