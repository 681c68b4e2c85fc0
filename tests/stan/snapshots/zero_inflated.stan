functions {
  // A Poisson draw as a real, since Stan's ints end at 2^31. It is NaN beyond 2^62.
  real count_rng(real rate) {
    if (rate < 1e9) {
      return rate > 0 ? poisson_rng(rate) : 0;
    }
    return rate < 2^62 ? round(normal_rng(rate, sqrt(rate))) : not_a_number();
  }
}
data {
  int<lower=0> N;
  vector[N] x;
  array[N] int<lower=0> count;
}
parameters {
  real<lower=0, upper=1> zeros;
  vector[2] b;
}
model {
  zeros ~ beta(2, 2);
  b ~ normal(0, 1);
  real log_zeros = log(zeros);
  real log1m_zeros = log1m(zeros);
  for (i in 1:N) {
    target += log_sum_exp(log_zeros + (count[i] >= 0 && count[i] <= 0 ? 0 : negative_infinity()),
        log1m_zeros + (count[i] >= 0 ? poisson_log_lpmf(count[i] | b[1] + b[2] * x[i])
        : negative_infinity()));
  }
}
generated quantities {
  vector[N] count_likelihood;
  vector[N] count_prediction;
  {
    vector[N] count_alpha = b[1] + b[2] * x;
    real log_zeros_2 = log(zeros);
    real log1m_zeros_2 = log1m(zeros);
    for (i in 1:N) {
      count_likelihood[i] = log_sum_exp(log_zeros_2
          + (count[i] >= 0 && count[i] <= 0 ? 0 : negative_infinity()), log1m_zeros_2
          + (count[i] >= 0 ? poisson_log_lpmf(count[i] | count_alpha[i]) : negative_infinity()));
    }
    for (i in 1:N) {
      real draw;
      int component = categorical_rng([zeros, 1 - zeros]');
      if (component == 1) {
        draw = 0;
      } else if (component == 2) {
        draw = count_rng(exp(count_alpha[i]));
      }
      count_prediction[i] = draw;
      if (is_nan(count_prediction[i])) {
        print("count_prediction overflows in row ", i);
      }
    }
  }
}
