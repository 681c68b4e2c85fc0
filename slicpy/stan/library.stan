// The int that equals x. Stan's to_int takes only data.
int whole_number(real x) {
  int n = 0;
  int bit = 1073741824;
  for (digit in 1:31) {
    if (n + bit <= abs(x)) {
      n += bit;
    }
    bit = bit %/% 2;
  }
  return x < 0 ? -n : n;
}

// Division that rounds down; %/% rounds towards zero.
int int_floor_divide(int a, int b) {
  if (b == 0) {
    return 0;
  }
  return a %/% b - (a % b != 0 && (a < 0) != (b < 0));
}

// The remainder, with the sign of b.
int int_remainder(int a, int b) {
  return b == 0 ? 0 : a - b * int_floor_divide(a, b);
}

// The remainder, with the sign of b.
real remainder(real a, real b) {
  return a - b * floor(a / b);
}

// The position of the first largest element.
int which_max(vector x) {
  int best = 1;
  for (k in 2:rows(x)) {
    if (x[k] > x[best]) {
      best = k;
    }
  }
  return best;
}

int which_min(vector x) {
  return which_max(-x);
}

// The positions that sort x. Ties keep their order.
array[] int stable_order(vector x) {
  array[rows(x)] int order;
  for (k in 1:rows(x)) {
    int place = 1;
    for (other in 1:rows(x)) {
      place += x[other] < x[k] || (x[other] == x[k] && other < k);
    }
    order[place] = k;
  }
  return order;
}

int int_sign(int x) {
  return (x > 0) - (x < 0);
}

real sign(real x) {
  return (x > 0) - (x < 0);
}

// The nearest whole number; halves go to the even one.
real rint(real x) {
  return abs(x - trunc(x)) == 0.5 ? 2 * round(x / 2) : round(x);
}

// A product in which zero beats infinity.
real absorbing_multiply(real a, real b) {
  return a == 0 || b == 0 ? 0 : a * b;
}

real digamma_difference(real x, real n) {
  return digamma(x + n) - digamma(x);
}

// The second derivative of digamma: a recurrence, then its asymptotic series.
real tetragamma(real x) {
  real t = inv(x + 20);
  real s = square(t);
  real total = -s * (1 + t + s * (0.5 - s * (1.0 / 6 - s * (1.0 / 6 - 0.3 * s))));
  for (n in 0:19) {
    total -= 2 / pow(x + n, 3);
  }
  return total;
}

// exp(x^2) * erfc(x), by its asymptotic series where erfc underflows.
real erfcx(real x) {
  if (x < 25) {
    return exp(square(x)) * erfc(x);
  }
  real t = 0.5 / square(x);
  return (1 - t * (1 - 3 * t * (1 - 5 * t * (1 - 7 * t * (1 - 9 * t))))) / (x * sqrt(pi()));
}

// The standard normal density over its distribution function.
real inverse_mills(real x) {
  return sqrt(2 / pi()) / erfcx(-x / sqrt2());
}

real erfinv(real x) {
  return abs(x) < 1e-5 ? 0.5 * sqrt(pi()) * x * (1 + pi() * square(x) / 12) : inv_erfc(1 - x);
}

// The modified Bessel function of order 0, times exp(-abs(x)).
real i0e(real x) {
  return x == 0 ? 1 : exp(log_modified_bessel_first_kind(0, abs(x)) - abs(x));
}

// The modified Bessel function of order 1, times exp(-abs(x)).
real i1e(real x) {
  return x == 0 ? 0 : sign(x) * exp(log_modified_bessel_first_kind(1, abs(x)) - abs(x));
}

// log(gamma_p(a, x)), by its series in the far tail.
real log_gammainc(real a, real x) {
  if (a * log(x / a) + a - x > -100 || x > a) {
    return log(gamma_p(a, x));
  }
  real total = 1;
  for (n in 1:100) {
    total = 1 + total * x / (a + 101 - n);
  }
  return a * log(x) - x - lgamma(a + 1) + log(total);
}

// log(gamma_q(a, x)), by its continued fraction in the far tail.
real log_gammaincc(real a, real x) {
  if (a * log(x / a) + a - x > -100 || x < a) {
    return log(gamma_q(a, x));
  }
  real rest = 0;
  for (n in 1:30) {
    rest = (31 - n) * (31 - n - a) / (x + 2 * (31 - n) + 1 - a - rest);
  }
  return a * log(x) - x - lgamma(a) - log(x + 1 - a - rest);
}

// log(inc_beta(a, b, x)) where y = 1 - x, by its continued fraction in the far tail.
real log_betainc(real a, real b, real x, real y) {
  real log_front = a * log(x) + b * log(y) - lbeta(a, b) - log(a);
  if (x > a / (a + b)) {
    return log1m_exp(beta_lcdf(y | b, a));
  }
  if (log_front > -100) {
    return beta_lcdf(x | a, b);
  }
  real rest = 1;
  for (step in 1:30) {
    int n = 31 - step;
    rest = 1 + n * (b - n) * x / ((a + 2 * n - 1) * (a + 2 * n) * rest);
    rest = 1 - (a + n - 1) * (a + b + n - 1) * x / ((a + 2 * n - 2) * (a + 2 * n - 1) * rest);
  }
  return log_front - log(rest);
}

real log_beta_binomial_mass(real x, real n, real a, real b) {
  real total = negative_infinity();
  real k = 0;
  while (k <= x) {
    total = log_sum_exp(total, lchoose(n, k) + lbeta(k + a, n - k + b));
    k += 1;
  }
  return total - lbeta(a, b);
}

// In the thin tail, where Stan's form cancels, this integrates the density by the trapezoid rule.
real log_skew_normal_mass(real z, real alpha) {
  if (z > 0 || (alpha <= 0 && z > -3)) {
    return log(Phi(z) - 2 * owens_t(z, alpha));
  }
  real rate = 1 - z + fmax(alpha, 0) * (1 - alpha * z);
  vector[81] terms;
  for (n in 1:81) {
    real t = 0.1 * (n - 41);
    real log_gap = t - exp(-t) - log(rate);
    real x = z - exp(log_gap);
    terms[n] = std_normal_lpdf(x) + std_normal_lcdf(alpha * x) + log_gap + log1p_exp(-t);
  }
  return log(0.2) + log_sum_exp(terms);
}

// The density, integrated from -pi to x by the tanh-sinh rule.
real log_von_mises_mass(real x, real kappa) {
  real width = pi() - abs(x);
  if (width <= 0) {
    return x > 0 ? 0 : negative_infinity();
  }
  vector[121] terms;
  for (n in 1:121) {
    real t = 0.05 * (n - 61);
    real u = pi() * sinh(t);
    terms[n] = -kappa * cos(width * inv_logit(u)) + log(cosh(t)) + u - 2 * log1p_exp(u);
  }
  real log_tail = log_sum_exp(terms) + log(0.025 * width) - kappa - log(i0e(kappa));
  return x > 0 ? log1m_exp(log_tail) : log_tail;
}

// The variance with divisor n, where Stan's has n - 1.
real population_variance(vector x) {
  return mean(square(x - mean(x)));
}

// The standard deviation with divisor n, where Stan's has n - 1.
real population_sd(vector x) {
  return sqrt(population_variance(x));
}

// Stan's quantile takes only data.
real linear_quantile(vector x, real p) {
  vector[rows(x)] sorted = sort_asc(x);
  real place = p * (rows(x) - 1) + 1;
  int below = whole_number(floor(place));
  return sorted[below] + (place - below) * (sorted[min(below + 1, rows(x))] - sorted[below]);
}

// A Poisson draw as a real, since Stan's ints end at 2^31. It is NaN beyond 2^62.
real count_rng(real rate) {
  if (rate < 1e9) {
    return rate > 0 ? poisson_rng(rate) : 0;
  }
  return rate < 2^62 ? round(normal_rng(rate, sqrt(rate))) : not_a_number();
}

vector sum_to_zero_normal_rng(int length, real sigma) {
  vector[length] x = to_vector(normal_rng(rep_vector(0, length), sigma));
  return x - mean(x);
}

// A von Mises draw, from -pi to pi.
real angle_rng(real mu, real kappa) {
  real x = von_mises_rng(mu, kappa);
  return remainder(x + pi(), 2 * pi()) - pi();
}

int is_increasing(vector x) {
  return rows(x) < 2 || min(tail(x, rows(x) - 1) - head(x, rows(x) - 1)) > 0;
}

// A category from 1, by its value on the latent scale.
int ordinal_rng(real eta, vector cutpoints, int is_probit) {
  real latent = is_probit ? normal_rng(eta, 1) : logistic_rng(eta, 1);
  int category = 1;
  for (k in 1:rows(cutpoints)) {
    category += latent > cutpoints[k];
  }
  return category;
}

// A multinomial draw, also of no trials.
array[] int counts_rng(vector theta, int trials) {
  array[rows(theta)] int counts;
  int left = trials;
  for (k in 1:rows(theta)) {
    counts[k] = left > 0 ? binomial_rng(left, fmin(theta[k] / sum(theta[k:]), 1)) : 0;
    left -= counts[k];
  }
  return counts;
}

array[] int dirichlet_counts_rng(vector alpha, int trials) {
  vector[rows(alpha)] theta = dirichlet_rng(alpha);
  return counts_rng(theta, trials);
}

// The Cholesky factor of an LKJ draw, from independent partial correlations.
matrix lkj_factor_rng(int length, real eta) {
  matrix[length, length] L = rep_matrix(0, length, length);
  for (i in 1:length) {
    real rest = 1;
    for (j in 1:(i - 1)) {
      real shape = eta + 0.5 * (length - 1 - j);
      L[i, j] = (2 * beta_rng(shape, shape) - 1) * sqrt(rest);
      rest -= square(L[i, j]);
    }
    L[i, i] = sqrt(rest);
  }
  return L;
}
