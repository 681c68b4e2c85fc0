"""Start with a pooled model, and make it hierarchical without writing it again."""

import numpy as np

import slicpy as sl

with sl.Model() as prior:
    prior.location = ~sl.std_normal()
    prior.scale = ~sl.std_lognormal()
    prior.x = ~sl.normal(prior.location, prior.scale, n=prior.n)

with sl.Model() as pooled:
    pooled.obs_location = ~sl.std_normal()
    pooled.obs_scale = ~sl.std_lognormal()
    pooled.obs = ~sl.normal(pooled.obs_location, pooled.obs_scale)

with sl.Model() as written:
    written.obs_location = ~prior(n=4)
    written.obs_scale = ~sl.std_lognormal()
    written.obs = ~sl.normal(written.obs_location, written.obs_scale)

swapped = pooled(obs_location=~prior(n=4))
print(swapped)

obs = np.array([0.3, -1.2, 2.1, 0.8])
point = {"obs_location_location": 0.2, "obs_location_scale": 1.5, "obs_location": obs / 2}
for name, model in {"swapped": swapped, "written out": written}.items():
    print(f"log density, {name}: {sl.logp(model(obs=obs), obs_scale=0.7, **point):.6f}")
