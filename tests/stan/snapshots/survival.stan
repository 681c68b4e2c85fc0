functions {
  real normal_log_mass_between(real mu, real sigma, real low, real high) {
    real low_term = low <= negative_infinity() ? negative_infinity() : low >= positive_infinity()
        ? 0 : std_normal_lcdf((low - mu) / sigma);
    real low_term_2 = low_term < -0.6931471805599453 ? low_term : high >= positive_infinity()
        ? negative_infinity() : high <= negative_infinity() ? 0
        : std_normal_lcdf(-((high - mu) / sigma));
    real low_term_3 = low_term < -0.6931471805599453
        ? (high <= negative_infinity() ? negative_infinity() : high >= positive_infinity() ? 0
        : std_normal_lcdf((high - mu) / sigma)) : low >= positive_infinity() ? negative_infinity()
        : low <= negative_infinity() ? 0 : std_normal_lcdf(-((low - mu) / sigma));
    return low_term_2 >= low_term_3 ? negative_infinity() : low_term_3
        + (low_term_2 == negative_infinity() ? 0 : log1m_exp(low_term_2 - low_term_3));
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
transformed data {
  array[N] int time_term;
  for (i in 1:N) {
    time_term[i] = time[i] >= end[i];
  }
  array[N] int time_term_2;
  for (i in 1:N) {
    time_term_2[i] = time[i] >= end[i];
  }
}
parameters {
  real<lower=0> shape;
  vector[2] b;
}
model {
  shape ~ gamma(2, 1);
  b ~ normal(0, 1);
  for (i in 1:N) {
    target += time_term[i] ? (end[i] >= positive_infinity() ? negative_infinity() : end[i] <= 0 ? 0
        : -exp(shape * (log(end[i]) - log(exp(b[1] + b[2] * x[i])))))
        : weibull_lpdf(time[i] | shape, exp(b[1] + b[2] * x[i]));
  }
  y ~ normal(b[1], shape);
  target += -N_y * normal_log_mass_between(b[1], shape, -5, 5);
}
generated quantities {
  vector[N] time_likelihood;
  vector[N] time_prediction;
  {
    vector[N] time_sigma = exp(b[1] + b[2] * x);
    for (i in 1:N) {
      time_likelihood[i] = time_term_2[i]
          ? (end[i] >= positive_infinity() ? negative_infinity() : end[i] <= 0 ? 0
          : -exp(shape * (log(end[i]) - log(time_sigma[i]))))
          : weibull_lpdf(time[i] | shape, time_sigma[i]);
    }
    for (i in 1:N) {
      time_prediction[i] = fmin(weibull_rng(shape, time_sigma[i]), end[i]);
    }
  }
  vector[N_y] y_likelihood;
  vector[N_y] y_prediction;
  {
    real log_mass = normal_log_mass_between(b[1], shape, -5, 5);
    for (i in 1:N_y) {
      y_likelihood[i] = normal_lpdf(y[i] | b[1], shape) - log_mass;
    }
    for (i in 1:N_y) {
      real draw;
      draw = not_a_number();
      for (j in 1:20) {
        if (!(draw >= -5 && draw <= 5)) {
          draw = normal_rng(b[1], shape);
        }
      }
      if (!(draw >= -5 && draw <= 5)) {
        real level = log(uniform_rng(0, 1));
        real low_2 = -60;
        real high_2 = 60;
        for (j in 1:70) {
          real middle = 0.5 * (low_2 + high_2);
          real b_term = (-5 - b[1]) / shape;
          real log_ndtr_b = std_normal_lcdf(b_term);
          real log_ndtr_b_term = log_ndtr_b < -0.6931471805599453 ? log_ndtr_b
              : sinh(middle) >= positive_infinity() ? negative_infinity()
              : sinh(middle) <= negative_infinity() ? 0
              : std_normal_lcdf(-((sinh(middle) - b[1]) / shape));
          real log_ndtr_b_term_2 = log_ndtr_b < -0.6931471805599453
              ? (sinh(middle) <= negative_infinity() ? negative_infinity()
              : sinh(middle) >= positive_infinity() ? 0
              : std_normal_lcdf((sinh(middle) - b[1]) / shape)) : std_normal_lcdf(-b_term);
          if (fmin((log_ndtr_b_term >= log_ndtr_b_term_2 ? negative_infinity() : log_ndtr_b_term_2
              + (log_ndtr_b_term == negative_infinity() ? 0
              : log1m_exp(log_ndtr_b_term - log_ndtr_b_term_2)))
              - normal_log_mass_between(b[1], shape, -5, 5), 0) < level) {
            low_2 = middle;
          } else {
            high_2 = middle;
          }
        }
        draw = sinh(high_2);
      }
      y_prediction[i] = draw;
    }
  }
}
