"""The back end for generalised linear mixed models."""

from slicpy.glmm.recognition import describe
from slicpy.glmm.samplers import effect_samplers
from slicpy.glmm.svi import SVI

__all__ = ["SVI", "describe", "effect_samplers"]
