"""Rewrites that make a posterior cheaper to sample and leave it exactly as it was.

`plan` runs them in order: `bounds` narrows supports, `effects` finds what can be re-centred,
`likelihood` shortens the terms (by `pieces`, `rows` and `least_squares`), and `coordinates` (by
`centring` and `nesting`) gives the sampler its vector. `tuning` adapts that during warm-up.
"""
