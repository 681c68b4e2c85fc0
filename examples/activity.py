"""What is sampled by MCMC, and what is drawn directly, follows from what has a value."""

import slicpy as sl

with sl.Model() as m:
    m.obs_location = ~sl.std_normal()
    m.obs_scale = ~sl.std_lognormal()
    m.obs = ~sl.normal(m.obs_location, m.obs_scale)

for given in ({}, {"obs_location": 0.5}, {"obs_scale": 2.0}, {"obs": [0.3, -1.2, 2.1]}):
    print(f"Given {', '.join(given) or 'nothing'}:")
    print(sl.explain(m(**given)), end="\n\n")
