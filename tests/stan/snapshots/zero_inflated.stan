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
  vector[N] count_alpha = b[1] + b[2] * x;
  real log1m_zeros = log1m(zeros);
  real log_zeros = log(zeros);
  for (i in 1:N) {
    target += count[i] == 0
        ? log_sum_exp(log_zeros, log1m_zeros + poisson_log_lpmf(count[i] | count_alpha[i]))
        : log1m_zeros + poisson_log_lpmf(count[i] | count_alpha[i]);
  }
}
generated quantities {
  vector[N] count_likelihood;
  vector[N] count_prediction;
  {
    vector[N] count_alpha = b[1] + b[2] * x;
    real log1m_zeros = log1m(zeros);
    real log_zeros = log(zeros);
    for (i in 1:N) {
      count_likelihood[i] = count[i] == 0
          ? log_sum_exp(log_zeros, log1m_zeros + poisson_log_lpmf(count[i] | count_alpha[i]))
          : log1m_zeros + poisson_log_lpmf(count[i] | count_alpha[i]);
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
