"""The rewards that this process has committed, for Prometheus."""

import threading

from prometheus_client import Counter, Gauge

from service.journal.blocks import RewardSums

NAMED_AGENTS = 100  # The first so many to learn get a label of their own, and the rest share one.
OTHERS = "(others)"

_COUNT = Counter("qstead_rewards", "Transitions learned from clients.", ["agent", "source"])
_SUM = Gauge("qstead_reward_sum", "The sum of their rewards.", ["agent", "source"])
_named: set[str] = set()
_lock = threading.Lock()


def observe(agent: str, sums: RewardSums) -> None:
    if agent not in _named:
        with _lock:
            if len(_named) < NAMED_AGENTS:
                _named.add(agent)
            else:
                agent = OTHERS
    for _, source, count, total, _ in sums:
        _COUNT.labels(agent, source).inc(count)
        _SUM.labels(agent, source).inc(total)
