"""Fix a hierarchical scale, free it again, and see how pinning differs from intervening."""

import numpy as np

import slicpy as sl

with sl.Model() as prior:
    prior.location = ~sl.std_normal()
    prior.scale = ~sl.std_lognormal()
    prior.x = ~sl.normal(prior.location, prior.scale, n=prior.n)

with sl.Model() as m:
    m.obs_location = ~prior(n=4)
    m.obs_scale = ~sl.std_lognormal()
    m.obs = ~sl.normal(m.obs_location, m.obs_scale)

hierarchical = m(obs=np.random.default_rng(1).normal([0, 1, 2, 3], 0.5, size=(10, 4)))
semihierarchical = hierarchical(obs_location_scale=1.0)
freed = sl.unpin(semihierarchical, "obs_location_scale")
for name, model in {"pinned": semihierarchical, "freed": freed}.items():
    print(f"{name}: obs_location_scale is {sl.activity(model)['obs_location_scale']}")

# Pinned locations say something of their own mean. Locations that were set by hand do not.
locations = np.full(4, 2.0)
for name, model in {
    "pinned": semihierarchical(obs_location=locations),
    "set by do": sl.do(semihierarchical, obs_location=locations),
}.items():
    mean = sl.sample(model, seed=1, progress=False)["obs_location_location"].mean()
    print(f"locations {name}: their mean is estimated at {mean:.1f}")
