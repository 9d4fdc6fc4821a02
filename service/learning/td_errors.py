"""The history of |δ|, in a fixed number of buckets. When they are full, pairs of them merge."""

from collections.abc import Mapping
from typing import Any

from service.learning.jit import inner
from service.learning.state import LearnerState

BUCKETS = 64


@inner
def note_td_error(learner: LearnerState, td_error: float) -> None:
    counters, means = learner.counters[0], learner.td_errors
    measured = counters["updates"] - counters["unmeasured"]
    if measured == BUCKETS << counters["bucket_doublings"]:
        for i in range(BUCKETS // 2):
            means[i] = means[2 * i] / 2 + means[2 * i + 1] / 2
        for i in range(BUCKETS // 2, BUCKETS):
            means[i] = 0.0
        counters["bucket_doublings"] += 1
    bucket = measured >> counters["bucket_doublings"]
    in_bucket = measured - (bucket << counters["bucket_doublings"])
    means[bucket] += (abs(td_error) - means[bucket]) / (in_bucket + 1)


def history(counters: Mapping[str, Any]) -> tuple[list[int], list[float]]:
    """The number of updates at the end of each bucket, and its mean."""
    first, last = counters["unmeasured"], counters["updates"]
    size = 1 << counters["bucket_doublings"]
    ends = [min(start + size, last) for start in range(first, last, size)]
    return ends, counters["td_errors"][: len(ends)]
