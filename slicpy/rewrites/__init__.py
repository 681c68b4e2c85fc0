"""Rewrites that make a posterior cheaper to sample and leave it exactly as it was.

`plan` runs them in order: `effects` finds what can be re-centred, `likelihood` shortens the terms
(by `pieces`, `rows` and `least_squares`), and `centring` gives the sampler its coordinates.
"""
