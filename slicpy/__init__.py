"""Write a Bayesian model once; sample, edit, cross-validate and export it."""
