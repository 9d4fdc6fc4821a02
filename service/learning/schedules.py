"""Step sizes and exploration rates that fall with a count."""

from typing import NamedTuple

from service.learning.jit import inner

PER_EPISODE, PER_UPDATE, PER_VISIT = range(3)


class Rate(NamedTuple):
    """end + (start − end) · decayⁿ · scale / (offset + n). A scale of 0 leaves the fraction out."""

    start: float
    end: float = 0.0
    decay: float = 1.0
    scale: float = 0.0
    offset: float = 0.0
    per: int = PER_UPDATE


ONE_OVER_N = Rate(1.0, scale=1.0, per=PER_VISIT)


@inner
def rate_after(rate: Rate, count: float) -> float:
    left = rate.start - rate.end
    if rate.decay < 1:
        left *= rate.decay**count
    if rate.scale > 0 and rate.offset + count > 0:
        left *= rate.scale / (rate.offset + count)
    return rate.end + left
