"""Quick fits of the regressions in a model, from which chains can start."""
