"""Distributions, one record each."""
