"""Randomness with no state: each draw is a hash of the seed, a purpose and two counts.

The same seed and experience thus give the same draws, however the work is split or restarted.
"""

import numpy as np

from service.learning.jit import inner, kernel

STEP, DECISION, REPLAY, WORLD, EVALUATION, UPDATE = range(6)


@inner
def _mix(key: int, count: int) -> int:
    """The top 53 bits of SplitMix64's output number `count` from the state `key`."""
    z = np.uint64(key) + np.uint64(count + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11))  # type: ignore[return-value]


@inner
def key_of(seed: int, purpose: int, count: int) -> int:
    return _mix(_mix(seed, purpose), count)


@inner
def uniform(key: int, draw: int) -> float:
    """A number in [0, 1)."""
    return _mix(key, draw) / 2.0**53


@inner
def normal(key: int, draw: int) -> float:
    """A standard normal number, by Box and Muller. It uses `draw` and the next."""
    radius = np.sqrt(-2 * np.log(1 - uniform(key, draw)))
    return float(radius * np.cos(2 * np.pi * uniform(key, draw + 1)))


@kernel
def draw(seed: int, purpose: int, count: int, number: int) -> float:
    """`uniform`, for Python to call."""
    return uniform(key_of(seed, purpose, count), number)
