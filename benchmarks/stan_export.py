"""Exported programs beside hand-written ones, in stanli; and the time that an export takes.

python benchmarks/stan_export.py
"""

import time
import timeit

import numpy as np
import stanli

import slicpy as sl

rng = np.random.default_rng(1)


def logistic_regression(rows=3_000):
    with sl.Model() as m:
        m.alpha = ~sl.normal(0, 5)
        m.beta = ~sl.normal(0, 1, n=3)
        m.y = ~sl.bernoulli_logit(m.alpha + np.stack([m.a / 100, m.b, m.c / 4], 1) @ m.beta)
    columns, y = rng.normal(size=(rows, 3)), rng.integers(0, 2, rows)
    by_hand = """
    data { int N; matrix[N, 3] X; array[N] int y; }
    parameters { real alpha; vector[3] beta; }
    model { alpha ~ normal(0, 5); beta ~ normal(0, 1); y ~ bernoulli_logit_glm(X, alpha, beta); }
    """
    data = {"N": rows, "X": columns / [100, 1, 4], "y": y}
    return m(dict(zip("abc", columns.T)), y=y), by_hand, data


def varying_slopes(rows=12_000):
    with sl.Model() as m:
        m.tau = ~sl.std_normal(lower=0, n=2)
        m.a = ~sl.normal(0, m.tau[0], n=sl.levels(m.group))
        m.b = ~sl.normal(0, m.tau[1], n=sl.levels(m.group))
        m.sigma = ~sl.std_normal(lower=0)
        m.y = ~sl.normal(m.a[m.group] + m.b[m.group] * m.x, m.sigma)
    table = {"group": np.arange(rows) % 400 + 1, "x": rng.random(rows), "y": rng.normal(size=rows)}
    by_hand = """
    data { int N, J; array[N] int group; vector[N] x, y; }
    parameters { vector<lower=0>[2] tau; vector[J] a, b; real<lower=0> sigma; }
    model {
      tau ~ std_normal(); a ~ normal(0, tau[1]); b ~ normal(0, tau[2]); sigma ~ std_normal();
      y ~ normal(a[group] + b[group] .* x, sigma);
    }
    """
    return m(table), by_hand, table | {"N": rows, "J": 400}


def item_response():
    with sl.Model() as m:
        m.theta = ~sl.std_normal(n=m.J)
        m.a = ~sl.lognormal(0, 1, n=m.I)
        m.b = ~sl.normal(0, 2, n=m.I)
        m.y = ~sl.bernoulli_logit(m.a[:, None] * (m.theta - m.b[:, None]))
    data = {"I": 20, "J": 100, "y": rng.integers(0, 2, (20, 100))}
    by_hand = """
    data { int I, J; array[I, J] int y; }
    parameters { vector[J] theta; vector<lower=0>[I] a; vector[I] b; }
    model {
      theta ~ std_normal(); a ~ lognormal(0, 1); b ~ normal(0, 2);
      for (i in 1:I) y[i] ~ bernoulli_logit(a[i] * (theta - b[i]));
    }
    """
    return m(**data), by_hand, data


def best(function, calls=1, repeat=3):
    return (
        min(timeit.repeat(function, number=calls, repeat=repeat, timer=time.process_time)) / calls
    )


def gradient_time(code, data):
    model = stanli.Model(stan_code=code, data=data)
    theta = np.full(model.n_unconstrained, 0.1)
    return best(lambda: model.log_prob_grad(theta), calls=200, repeat=9)


def chain(statements):
    with sl.Model() as m:
        m.x0 = ~sl.std_normal()
        for k in range(1, statements):
            setattr(m, f"x{k}", ~sl.normal(0.9 * getattr(m, f"x{k - 1}"), 1))
    return m(**{f"x{statements - 1}": 1.0})


if __name__ == "__main__":
    print("| Model | Exported, µs | By hand, µs | Ratio |\n|---|---|---|---|")
    for build in (logistic_regression, varying_slopes, item_response):
        model, code, data = build()
        program = sl.to_stan(model)
        ours, theirs = gradient_time(program.code, program.data), gradient_time(code, data)
        print(f"| {build.__name__} | {ours * 1e6:.0f} | {theirs * 1e6:.0f} | {ours / theirs:.2f} |")

    print("\n| Model | Export, ms |\n|---|---|")
    models = {f"{rows:,} rows": varying_slopes(rows)[0] for rows in (1_000, 100_000, 1_000_000)}
    models |= {f"{count:,} statements": chain(count) for count in (100, 1_000)}
    for name, model in models.items():
        print(f"| {name} | {best(lambda model=model: sl.to_stan(model)) * 1e3:.0f} |")
