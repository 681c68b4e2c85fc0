"""The back end for generalised linear mixed models."""
