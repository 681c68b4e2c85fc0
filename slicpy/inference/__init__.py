"""From a resolved model to draws: compiled densities, chains and fits."""
