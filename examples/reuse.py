"""Write a hierarchical prior once, and use it for the intercepts and for the slopes."""

import numpy as np
import pandas as pd

import slicpy as sl

with sl.Model() as hierarchical_prior:
    hierarchical_prior.location = ~sl.std_normal()
    hierarchical_prior.scale = ~sl.std_lognormal()
    hierarchical_prior.x = ~sl.normal(
        hierarchical_prior.location, hierarchical_prior.scale, n=hierarchical_prior.n
    )

with sl.Model() as m:
    subjects = sl.levels(m.subject)
    m.intercept = ~hierarchical_prior(n=subjects)
    m.slope = ~hierarchical_prior(n=subjects)
    m.obs_scale = ~sl.std_lognormal()
    m.obs = ~sl.normal(m.intercept[m.subject] + m.slope[m.subject] * m.dose, m.obs_scale)

rng = np.random.default_rng(1)
subject, dose = np.repeat(np.arange(12), 10), rng.normal(size=120)
intercepts, slopes = rng.normal(1, 0.8, 12), rng.normal(-0.5, 0.4, 12)
obs = rng.normal(intercepts[subject] + slopes[subject] * dose, 0.5)
model = m(pd.DataFrame({"subject": subject, "dose": dose, "obs": obs}))

print(model)
fit = sl.sample(model, seed=1, progress=False)
print(fit.summary(["intercept_location", "intercept_scale", "slope_location", "slope_scale"]))
