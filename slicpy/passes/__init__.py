"""Analyses and translations of a model, in the order that they run.

1. `activity` classifies every name, by one forward and one reverse pass.
2. `resolve` gives every name an array and every `~` a law, and checks the data.
3. `density` joins the terms, and maps the parameters to one unconstrained vector.
"""
