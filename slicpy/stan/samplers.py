"""Draws that are not written as `name_rng(...)`.

Stan lacks some of those functions, and others stop at large counts or are missing from
interpreters of Stan. A template has the family's arguments by number.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from slicpy.stan.code import Code, Kind, Level, call

# Counts are drawn as reals, since Stan's own draws stop with an error at a mean of 2^30.
COUNTS = {
    "poisson": "count_rng({0})",
    "poisson_log": "count_rng(exp({0}))",
    "neg_binomial": "count_rng(gamma_rng({0}, {1}))",
    "neg_binomial_2": "count_rng({0} * gamma_rng({1}, {1}))",
    "neg_binomial_2_log": "count_rng(exp({0}) * gamma_rng({1}, {1}))",
}
TEMPLATES = {
    **COUNTS,
    "binomial_logit": "binomial_rng({0}, inv_logit({1}))",
    "discrete_range": "{0} - 1 + categorical_logit_rng(rep_vector(0, {1} - {0} + 1))",
    "ordered_logistic": "ordinal_rng({0}, {1}, 0)",
    "ordered_probit": "ordinal_rng({0}, {1}, 1)",
    "multinomial": "counts_rng({0}, {1})",
    "multinomial_logit": "counts_rng(softmax({0}), {1})",
    "dirichlet_multinomial": "dirichlet_counts_rng({0}, {1})",
    "skew_normal": "{0} + {1} * ({2} * abs(std_normal_rng()) + std_normal_rng()) / hypot(1, {2})",
    "skew_double_exponential": "{0} + {1} * (exponential_rng({2}) - exponential_rng(1 - {2})) / 2",
    "exp_mod_normal": "normal_rng({0}, {1}) + exponential_rng({2})",
    "von_mises": "angle_rng({0}, {1})",
    "inv_chi_square": "inv(chi_square_rng({0}))",
    "scaled_inv_chi_square": "{0} * square({1}) / chi_square_rng({0})",
    "rayleigh": "weibull_rng(2, sqrt2() * {0})",
    "frechet": "{1} / weibull_rng({0}, 1)",
    "loglogistic": "{0} * exp(logistic_rng(0, inv({1})))",
    "pareto": "{0} * exp(exponential_rng({1}))",
    "pareto_type_2": "{0} + {1} * expm1(exponential_rng({2}))",
    "beta_proportion": "beta_rng({0} * {1}, (1 - {0}) * {1})",
    "sum_to_zero_normal": "sum_to_zero_normal_rng({0}, {1})",
    "multi_normal_prec": "multi_normal_rng({0}, inverse_spd({1}))",
    "multi_student_t": "multi_normal_rng({1}, {2} / gamma_rng(0.5 * {0}, 0.5 * {0}))",
    "multi_student_t_cholesky": (
        "multi_normal_cholesky_rng({1}, {2} / sqrt(gamma_rng(0.5 * {0}, 0.5 * {0})))"
    ),
    "lkj_corr_cholesky": "lkj_factor_rng({0}, {1})",
    "lkj_corr": "multiply_lower_tri_self_transpose(lkj_factor_rng({0}, {1}))",
}


def sampler(name: str, args: Sequence[Code]) -> Code:
    if name not in TEMPLATES:
        return call(f"{name}_rng", *args)
    template = TEMPLATES[name]

    def argument(slot: re.Match[str]) -> str:
        is_alone = (
            template[: slot.start()].endswith(("(", ", ")) and template[slot.end() :][:1] in ",)"
        )
        return args[int(slot[1])].within(Level.CHOICE if is_alone else Level.ATOM)

    return Code(re.sub(r"{(\d)}", argument, template), Kind.REAL, Level.SUM)
