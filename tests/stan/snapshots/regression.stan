functions {
  // The variance with divisor n, where Stan's has n - 1.
  real population_variance(vector x) {
    return mean(square(x - mean(x)));
  }

  // The standard deviation with divisor n, where Stan's has n - 1.
  real population_sd(vector x) {
    return sqrt(population_variance(x));
  }
}
data {
  int<lower=0> N;
  vector[N] x;
  vector[N] dose;
  array[N] int<lower=0, upper=1> cured;
}
transformed data {
  matrix[N, 2] X;
  X[:, 1] = (x - mean(x)) / population_sd(x);
  X[:, 2] = log1p(dose);
}
parameters {
  real alpha;
  vector[2] beta;
}
model {
  alpha ~ student_t(3, 0, 2.5);
  beta ~ normal(0, 1);
  cured ~ bernoulli_logit_glm(X, alpha, beta);
}
generated quantities {
  vector[2] odds_ratio = exp(beta);
  vector[N] cured_likelihood;
  array[N] int cured_prediction;
  {
    vector[N] cured_predictor = alpha + X * beta;
    for (i in 1:N) {
      cured_likelihood[i] = bernoulli_logit_lpmf(cured[i] | cured_predictor[i]);
      cured_prediction[i] = bernoulli_logit_rng(cured_predictor[i]);
    }
  }
}
