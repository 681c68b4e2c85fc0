"""The sampler alone, on the tests' hand-written targets: two chains of 1,000 draws with warm-up."""

import sys
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from slicpy.nuts import compile_sampler, screen

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from nuts import targets

SEEDS = 20
CASES = {
    "eight schools, non-centred": targets.eight_schools(),
    "10 Student t": targets.independent(targets.student_4, np.ones(10)),
    "25 correlated normals": targets.correlated(targets.rotated(np.logspace(-5, 0, 25))),
    "400 scaled normals": targets.independent(targets.normal, np.logspace(-2, 1, 400)),
}


def measure(target, seed):
    start = time.process_time()
    chains = [targets.chain(target, seed=2 * seed + index) for index in range(2)]
    seconds = time.process_time() - start
    gradients = sum(chain.warmup_gradients + chain.stats["n_steps"].sum() for chain in chains)
    ess = screen(np.stack([chain.positions for chain in chains]))[1].min()
    return 1000 * seconds, chains[0].warmup_iterations, gradients, ess


if __name__ == "__main__":
    compile_sampler()
    print(f"{'median of seeds':28}{'CPU ms':>10}{'warm-up':>10}{'gradients':>10}{'least ESS':>10}")
    for name, target in CASES.items():
        with threadpool_limits(1):
            runs = [measure(target, seed) for seed in range(SEEDS)]
        milliseconds, *counts = np.median(runs, axis=0)
        print(f"{name:28}{milliseconds:10.1f}" + "".join(f"{count:10.0f}" for count in counts))
