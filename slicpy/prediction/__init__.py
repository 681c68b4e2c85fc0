"""Carries a model, and a fit of it, over to other rows."""
