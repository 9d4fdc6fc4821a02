"""The variance of a cell's TD targets, and how such noise spreads to the states before it."""

import numpy as np

from service.learning.jit import Floats, Ints

STATE_PRIOR = 5.0  # a cell's variance starts from its state's, as if from so many visits
LOG_PRIOR = 10.0  # and a state's from that of the whole log
EXACT = 256  # sources of noise; beyond that, random probes stand in for them
PROBE_NUMBERS = 100_000  # probes × sources, if the limits on probes allow
FEWEST_PROBES, MOST_PROBES = 12, 64


def pooled_variance(scatter: Floats, freedom: Floats, state: Ints) -> Floats:
    """Each cell's variance, from its sum of squares and degrees of freedom.

    A few targets that happen to agree do not show that a cell is free of noise.
    """
    state_scatter, state_freedom = np.bincount(state, scatter), np.bincount(state, freedom)
    noisy = (state_scatter > 0) & (state_freedom > 0)
    if not noisy.any():
        return np.zeros_like(scatter)
    # The median keeps a few states with huge rewards from drowning the others.
    typical = np.median(state_scatter[noisy] / state_freedom[noisy])
    of_log = min(scatter.sum() / freedom.sum(), typical)
    of_state = (state_scatter + LOG_PRIOR * of_log) / (state_freedom + LOG_PRIOR)
    return np.asarray((scatter + STATE_PRIOR * of_state[state]) / (freedom + STATE_PRIOR))


def probes(sources: int) -> Floats:
    """Sources × probes, z, such that z @ z.T is the identity, or is so on average.

    The variance of a linear function of independent unit noises is then the sum of its squares
    over the probes (Hutchinson's estimator). That costs one solve a probe, not one a source.
    """
    if sources <= EXACT:
        return np.eye(sources)
    count = min(max(PROBE_NUMBERS // sources, FEWEST_PROBES), MOST_PROBES)
    return np.asarray(signs(sources, count) / np.sqrt(count))


def signs(sources: int, count: int, seed: int = 0) -> Floats:
    """Sources × count of −1 and 1, at random but the same each time."""
    return 2.0 * np.random.default_rng(seed).integers(2, size=(sources, count), dtype=np.bool_) - 1


def squares(probed: Floats) -> Floats:
    """Each line's variance."""
    return np.asarray(np.einsum("ij,ij->i", probed, probed))
