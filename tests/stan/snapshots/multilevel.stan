data {
  int<lower=0> N;
  int<lower=0> N_site;
  vector[N] x;
  vector[N] y;
  array[N] int<lower=1, upper=N_site> site;
}
parameters {
  real intercept;
  real slope;
  real<lower=0> effect_scale;
  vector[N_site] effect_z;
  real<lower=0> noise;
}
transformed parameters {
  vector[N_site] effect = effect_scale * effect_z;
}
model {
  intercept ~ normal(0, 5);
  slope ~ normal(0, 1);
  effect_scale ~ std_normal();
  effect_z ~ std_normal();
  noise ~ exponential(1);
  y ~ normal(intercept + effect[site] + slope * x, noise);
}
generated quantities {
  vector[N] y_likelihood;
  vector[N] y_prediction;
  {
    vector[N] y_mu = intercept + effect[site] + slope * x;
    for (i in 1:N) {
      y_likelihood[i] = normal_lpdf(y[i] | y_mu[i], noise);
      y_prediction[i] = normal_rng(y_mu[i], noise);
    }
  }
}
