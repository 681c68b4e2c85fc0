functions {
  real weibull_log_above(real alpha, real sigma, real x) {
    if (x >= positive_infinity()) {
      return negative_infinity();
    }
    if (x <= 0) {
      return 0;
    }
    return -exp(alpha * (log(x) - log(sigma)));
  }

  real normal_log_below(real mu, real sigma, real x) {
    if (x <= negative_infinity()) {
      return negative_infinity();
    }
    if (x >= positive_infinity()) {
      return 0;
    }
    return std_normal_lcdf((x - mu) / sigma);
  }

  real normal_log_above(real mu, real sigma, real x) {
    if (x >= positive_infinity()) {
      return negative_infinity();
    }
    if (x <= negative_infinity()) {
      return 0;
    }
    return std_normal_lcdf(-((x - mu) / sigma));
  }

  real normal_log_between(real mu, real sigma, real low, real high) {
    real log_mass = normal_log_below(mu, sigma, low);
    real log_mass_term = log_mass < log(0.5) ? log_mass : normal_log_above(mu, sigma, high);
    real log_mass_term_2 = log_mass < log(0.5) ? normal_log_below(mu, sigma, high)
        : normal_log_above(mu, sigma, low);
    return log_mass_term >= log_mass_term_2 ? negative_infinity()
        : log_mass_term_2
        + (log_mass_term == negative_infinity() ? 0 : log1m_exp(log_mass_term - log_mass_term_2));
  }

  real normal_between_rng(real mu, real sigma, real low, real high) {
    real draw;
    draw = not_a_number();
    for (i in 1:20) {
      if (!(draw >= low && draw <= high)) {
        draw = normal_rng(mu, sigma);
      }
    }
    if (!(draw >= low && draw <= high)) {
      real level = log(uniform_rng(0, 1));
      real left = -60;
      real right = 60;
      for (i in 1:70) {
        real middle = 0.5 * (left + right);
        if (fmin(normal_log_between(mu, sigma, low, sinh(middle))
            - normal_log_between(mu, sigma, low, high), 0) < level) {
          left = middle;
        } else {
          right = middle;
        }
      }
      draw = sinh(right);
    }
    return draw;
  }
}
data {
  int<lower=0> N;
  int<lower=0> N_y;
  vector[N] x;
  vector[N] end;
  vector[N] time;
  vector<lower=-5, upper=5>[N_y] y;
}
parameters {
  real<lower=0> shape;
  vector[2] b;
}
model {
  shape ~ gamma(2, 1);
  b ~ normal(0, 1);
  vector[N] time_sigma = exp(b[1] + b[2] * x);
  for (i in 1:N) {
    target += time[i] >= end[i] ? weibull_log_above(shape, time_sigma[i], end[i])
        : weibull_lpdf(time[i] | shape, time_sigma[i]);
  }
  y ~ normal(b[1], shape);
  target += -N_y * normal_log_between(b[1], shape, -5, 5);
}
generated quantities {
  vector[N] time_likelihood;
  vector[N] time_prediction;
  {
    vector[N] time_sigma = exp(b[1] + b[2] * x);
    for (i in 1:N) {
      time_likelihood[i] = time[i] >= end[i] ? weibull_log_above(shape, time_sigma[i], end[i])
          : weibull_lpdf(time[i] | shape, time_sigma[i]);
      time_prediction[i] = fmin(weibull_rng(shape, time_sigma[i]), end[i]);
    }
  }
  vector[N_y] y_likelihood;
  vector[N_y] y_prediction;
  {
    real log_mass = normal_log_between(b[1], shape, -5, 5);
    for (i in 1:N_y) {
      y_likelihood[i] = normal_lpdf(y[i] | b[1], shape) - log_mass;
      y_prediction[i] = normal_between_rng(b[1], shape, -5, 5);
    }
  }
}
