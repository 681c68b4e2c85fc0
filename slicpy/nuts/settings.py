"""The sampler's settings, as users give them."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral, Real

METRICS = ("auto", "diagonal", "dense", "low_rank")
REWRITES = ("collapse", "qr", "centre", "bound")
DEPTH_LIMIT = 30


@dataclass(frozen=True)
class NUTS:
    """Settings of the No-U-Turn sampler.

    Args:
        warmup: Warm-up iterations a chain. None adapts until the adaptation has settled.
        target_accept: The mean acceptance that the step size aims for. Higher takes smaller steps.
        max_depth: A trajectory has at most `2**max_depth - 1` steps.
        metric: "diagonal", "dense", "low_rank", or "auto" to choose by gain against cost.
        rewrites: True for all, False for none, or some of "collapse", "qr", "centre"
            and "bound". They change the speed and never the posterior.
    """

    warmup: int | None = None
    target_accept: float = 0.8
    max_depth: int = 10
    metric: str = "auto"
    rewrites: bool | Collection[str] = True

    @property
    def chosen_rewrites(self) -> frozenset[str]:
        if isinstance(self.rewrites, bool):
            return frozenset(REWRITES if self.rewrites else ())
        return frozenset([self.rewrites] if isinstance(self.rewrites, str) else self.rewrites)

    def __post_init__(self) -> None:
        if self.warmup is not None and not (_is_whole(self.warmup) and self.warmup >= 0):
            raise ValueError(
                f"warmup is {self.warmup!r}; give a whole number from 0 up, "
                "or None to adapt until settled."
            )
        if not (isinstance(self.target_accept, Real) and 0 < self.target_accept < 1):
            raise ValueError(
                f"target_accept is {self.target_accept!r}; "
                "give a number strictly between 0 and 1, such as 0.9."
            )
        if not (_is_whole(self.max_depth) and 1 <= self.max_depth <= DEPTH_LIMIT):
            raise ValueError(
                f"max_depth is {self.max_depth!r}; give a whole number from 1 to {DEPTH_LIMIT}."
            )
        if not (isinstance(self.metric, str) and self.metric in METRICS):
            choices = ", ".join(map(repr, METRICS))
            raise ValueError(f"metric is {self.metric!r}; give one of {choices}.")
        is_known = isinstance(self.rewrites, bool | Collection)
        if not (is_known and self.chosen_rewrites <= set(REWRITES)):
            raise ValueError(
                f"rewrites is {self.rewrites!r}; give True, False, or some of {list(REWRITES)}."
            )


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)
