# Written by `python tests/test_api.py`, for editors and type checkers.

from typing import Any

from slicpy.cv.scores import Score as Score
from slicpy.cv.scores import compare as compare
from slicpy.cv.verb import cv as cv
from slicpy.errors import ConvergenceWarning as ConvergenceWarning
from slicpy.errors import FileError as FileError
from slicpy.errors import ModelError as ModelError
from slicpy.errors import ParseError as ParseError
from slicpy.errors import TooLarge as TooLarge
from slicpy.formulas.build import formula as formula
from slicpy.glmm.svi import SVI as SVI
from slicpy.inference.fit import Fit as Fit
from slicpy.inference.inits import inits as inits
from slicpy.inference.log_density import log_density as log_density
from slicpy.inference.log_density import logp as logp
from slicpy.inference.sampling import sample as sample
from slicpy.language.extending import forward as forward
from slicpy.language.extending import reverse as reverse
from slicpy.language.extending import rewrite as rewrite
from slicpy.language.extending import rewrite_expressions as rewrite_expressions
from slicpy.language.extending import statements as statements
from slicpy.language.inspection import activity as activity
from slicpy.language.model import Model as Model
from slicpy.language.model import do as do
from slicpy.language.model import revise as revise
from slicpy.language.model import unpin as unpin
from slicpy.language.text_form import parse as parse
from slicpy.language.text_form import user_functions as user_functions
from slicpy.language.vocabulary import arange as arange
from slicpy.language.vocabulary import array as array
from slicpy.language.vocabulary import contrasts as contrasts
from slicpy.language.vocabulary import eye as eye
from slicpy.language.vocabulary import factor as factor
from slicpy.language.vocabulary import full as full
from slicpy.language.vocabulary import input as input
from slicpy.language.vocabulary import interaction as interaction
from slicpy.language.vocabulary import labels as labels
from slicpy.language.vocabulary import levels as levels
from slicpy.language.vocabulary import log1mexp as log1mexp
from slicpy.language.vocabulary import log_softmax as log_softmax
from slicpy.language.vocabulary import logsumexp as logsumexp
from slicpy.language.vocabulary import ones as ones
from slicpy.language.vocabulary import opaque as opaque
from slicpy.language.vocabulary import per_level as per_level
from slicpy.language.vocabulary import scan as scan
from slicpy.language.vocabulary import segment_sum as segment_sum
from slicpy.language.vocabulary import softmax as softmax
from slicpy.language.vocabulary import softplus as softplus
from slicpy.language.vocabulary import solve_triangular as solve_triangular
from slicpy.language.vocabulary import take as take
from slicpy.language.vocabulary import typed as typed
from slicpy.language.vocabulary import zeros as zeros
from slicpy.model.distribution import Distribution as Distribution
from slicpy.model.expr import Expr as Expr
from slicpy.model.program import Statement as Statement
from slicpy.nuts.settings import NUTS as NUTS
from slicpy.passes.activity import Activity as Activity
from slicpy.plots.posterior import plot_effects as plot_effects
from slicpy.plots.posterior import plot_elbo as plot_elbo
from slicpy.plots.posterior import plot_trace as plot_trace
from slicpy.plots.predictive import plot_predictive as plot_predictive
from slicpy.plots.scores import plot_compare as plot_compare
from slicpy.plots.scores import plot_scores as plot_scores
from slicpy.prediction.verbs import predict as predict
from slicpy.prediction.verbs import simulate as simulate
from slicpy.stan import to_stan as to_stan
from slicpy.storage import load as load
from slicpy.storage import save as save
from slicpy.views import graph as graph
from slicpy.views.explanation import explain as explain

__version__: str

def flat(*, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Improper; its bounds are plain."""

def normal(mu: Any, sigma: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Mean `mu`, standard deviation `sigma`."""

def std_normal(*, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """`normal(0, 1)`."""

def student_t(nu: Any, mu: Any, sigma: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """`nu` degrees of freedom, location `mu`, scale `sigma`."""

def cauchy(mu: Any, sigma: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Location `mu`, scale `sigma`."""

def double_exponential(mu: Any, sigma: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Laplace: location `mu`, scale `sigma`."""

def logistic(mu: Any, sigma: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Location `mu`, scale `sigma`."""

def gumbel(mu: Any, beta: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Of maxima: location `mu`, scale `beta`."""

def skew_normal(xi: Any, omega: Any, alpha: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Location `xi`, scale `omega`, slant `alpha`."""

def skew_double_exponential(mu: Any, sigma: Any, tau: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Asymmetric Laplace, for quantile regression: `mu` is its `tau` quantile."""

def exp_mod_normal(mu: Any, sigma: Any, lambda_: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """A normal plus an exponential of rate `lambda_`."""

def von_mises(mu: Any, kappa: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Angles: mean direction `mu`, concentration `kappa`. Data may lie on any turn."""

def lognormal(mu: Any, sigma: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Its logarithm is `normal(mu, sigma)`."""

def std_lognormal(*, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """`lognormal(0, 1)`."""

def exponential(beta: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Rate `beta`."""

def gamma(alpha: Any, beta: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Shape `alpha`, rate `beta`."""

def chi_square(nu: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """`nu` degrees of freedom."""

def inv_gamma(alpha: Any, beta: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Shape `alpha`, scale `beta`."""

def inv_chi_square(nu: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """`nu` degrees of freedom."""

def scaled_inv_chi_square(nu: Any, s: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """`nu` degrees of freedom, scale `s`."""

def weibull(alpha: Any, sigma: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Shape `alpha`, scale `sigma`."""

def rayleigh(sigma: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Scale `sigma`."""

def frechet(alpha: Any, sigma: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Shape `alpha`, scale `sigma`."""

def loglogistic(alpha: Any, beta: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Scale `alpha`, shape `beta`."""

def pareto(y_min: Any, alpha: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Minimum `y_min`, shape `alpha`."""

def pareto_type_2(mu: Any, lambda_: Any, alpha: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Lomax: minimum `mu`, scale `lambda_`, shape `alpha`."""

def beta(alpha: Any, beta: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Shapes `alpha` and `beta`."""

def beta_proportion(mu: Any, kappa: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """A beta with mean `mu` and precision `kappa`."""

def uniform(alpha: Any, beta: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """From `alpha` to `beta`."""

def bernoulli_logit(alpha: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """1 with log odds `alpha`."""

def bernoulli(theta: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """1 with probability `theta`."""

def binomial_logit(N: Any, alpha: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Successes in `N` trials, with log odds `alpha`."""

def binomial(N: Any, theta: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Successes in `N` trials, with probability `theta`."""

def beta_binomial(N: Any, alpha: Any, beta: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """A binomial whose probability is `beta(alpha, beta)`."""

def poisson_log(alpha: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Mean `exp(alpha)`."""

def poisson(lambda_: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Mean `lambda_`."""

def neg_binomial_2_log(eta: Any, phi: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """`neg_binomial_2(exp(eta), phi)`."""

def neg_binomial_2(mu: Any, phi: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Mean `mu`, variance `mu + mu**2 / phi`."""

def neg_binomial(alpha: Any, beta: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """A Poisson whose mean is `gamma(alpha, beta)`."""

def discrete_range(l: Any, u: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Every integer from `l` to `u`, equally likely."""

def categorical_logit(beta: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """`categorical(softmax(beta))`."""

def categorical(theta: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Category `k` with probability `theta[k]`."""

def ordered_logistic(eta: Any, c: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """How many cutpoints `c` lie below `eta` plus logistic noise."""

def ordered_probit(eta: Any, c: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """How many cutpoints `c` lie below `eta` plus normal noise."""

def multinomial_logit(gamma: Any, N: Any = None, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """`multinomial(softmax(gamma), N)`."""

def multinomial(theta: Any, N: Any = None, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Counts of categories in `N` trials. `N` may be left out for an outcome."""

def dirichlet_multinomial(alpha: Any, N: Any = None, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """A multinomial whose probabilities are `dirichlet(alpha)`."""

def multi_normal_cholesky(mu: Any, L: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Mean `mu`, covariance `L @ L.T`."""

def multi_normal(mu: Any, Sigma: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Mean `mu`, covariance `Sigma`."""

def multi_normal_prec(mu: Any, Omega: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Mean `mu`, precision matrix `Omega`."""

def multi_student_t_cholesky(nu: Any, mu: Any, L: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """`nu` degrees of freedom, location `mu`, scale matrix `L @ L.T`."""

def multi_student_t(nu: Any, mu: Any, Sigma: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """`nu` degrees of freedom, location `mu`, scale matrix `Sigma`."""

def dirichlet(alpha: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Concentrations `alpha`."""

def sum_to_zero_normal(size: Any, sigma: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """`size` values of `normal(0, sigma)`, less their mean."""

def lkj_corr_cholesky(size: Any, eta: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """The Cholesky factor of `lkj_corr(size, eta)`."""

def lkj_corr(size: Any, eta: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Proportional to the determinant to the power `eta - 1`; uniform at 1."""

def wishart(nu: Any, Sigma: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """`nu` degrees of freedom, mean `nu * Sigma`."""

def wishart_cholesky(nu: Any, L_S: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """The Cholesky factor of `wishart(nu, L_S @ L_S.T)`."""

def inv_wishart(nu: Any, Sigma: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """Its inverse is `wishart(nu, inv(Sigma))`."""

def inv_wishart_cholesky(nu: Any, L_S: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """The Cholesky factor of `inv_wishart(nu, L_S @ L_S.T)`."""

def mixture(weights: Any, components: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False) -> Distribution:
    """A weighted sum of distributions; a number among them is a point mass."""

def censored(distribution: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """A value at `lower=` or `upper=` stands for every value beyond it."""

def interval_censored(distribution: Any, end: Any, *, n: Any = None, lower: Any = None, upper: Any = None, ordered: Any = False, weights: Any = None) -> Distribution:
    """The true value lies from the outcome to `end`, and is exact where they are equal."""

def distribution(name: Any, logpdf: Any, parameters: Any = None, support: Any = 'real', *, sampler: Any = None, logcdf: Any = None, logsf: Any = None, quantile: Any = None, location_scale: Any = None, symmetric: Any = False, requires: Any = None, categories: Any = None, total: Any = None, link: Any = None, normalised: Any = True, stan: Any = None, doc: Any = '') -> Any:
    """A distribution, from which gradients, constraints, truncation and the rest are derived.

    The formulas are written with NumPy's and `scipy.special`'s functions, and are traced. They
    may assume that the value is in the support and that each argument is in its domain.

    Args:
        name: What errors and tables call it.
        logpdf: `logpdf(x, *arguments)`, normalised, with one element for each event.
        parameters: Each argument's domain by name, such as `{"mu": "real", "sigma": "positive"}`.
            By default they are `logpdf`'s own arguments after the first, all real.
        support: A domain, or a function of the arguments that gives one. A domain is a name
            such as "positive", a pair `(lower, upper)` or `("integer", lower, upper)`.
        sampler: `sampler(rng, size, *arguments)` on NumPy arrays that broadcast to `size`, apart
            from their events' axes. Without it, draws invert `logcdf`.
        logcdf: `logcdf(x, *arguments)`, which truncation and censoring need.
        logsf: The same for P(X > x). Either tail follows from the other, less exactly.
        quantile: `quantile(log_p, above, *arguments)` on NumPy arrays: the value with that log
            probability below it, or above it. It speeds up draws from far tails.
        location_scale: The names of the location and the scale, if the family has that form.
        symmetric: Whether it is symmetric about its location, or about 0 if it has none.
        requires: A function of the arguments that lists conditions between them.
        categories: A function of the arguments that gives the number of categories.
        total: The name of an optional last argument, which an outcome's sum stands in for.
        link: The family to use instead where an argument is an inverse link's result.
        normalised: False for an improper density, whose bounds are then plain.
        stan: The name of Stan's distribution with the same arguments.
        doc: One line for the reference.
    """
