"""How often the logger took each action, as far as the log shows."""

import numpy as np

from service.learning.jit import Floats, Ints
from service.learning.transitions import Transitions

BIN_VISITS = 10  # for each action, in an average bin
MOST_COUNTED = 1e7  # transitions; more make the bins no smaller


def weights(transitions: Transitions) -> Floats:
    """How many times each transition happened."""
    return np.asarray(transitions.column("weight"), np.float64)


def small_bins(transitions: Transitions, actions: int) -> Ints:
    """For each point, its bin in a grid that is as fine as the size of the log allows."""
    rows, inputs = transitions.state.shape
    size = min(weights(transitions).sum(), MOST_COUNTED)
    bins = max(int((size / (BIN_VISITS * actions)) ** (1 / inputs)), 1)
    place = np.zeros(rows, np.int64)
    for column in transitions.state.T:
        edges = np.linspace(column.min(), column.max(), bins + 1)[1:-1]
        place = place * bins + edges.searchsorted(column)
    return place


def inverse_propensities(
    transitions: Transitions, place: Ints, actions: int, logged: Floats | None = None
) -> Floats:
    """For each transition, 1 / the probability of its action in its place.

    Counting gives that, if the logger saw no more than the place. `logged` probabilities, nan
    where unknown, correct for what else it saw. They are scaled to agree with the counts, which
    removes most of their noise: where they do not vary within a place, they change nothing.
    """
    weight, cell = weights(transitions), place * actions + transitions.action
    in_place = np.bincount(place, weight)[place]
    inverse = in_place / np.bincount(cell, weight)[cell]
    if logged is not None:
        inverse = np.divide(1, logged, out=inverse, where=logged > 0)
        inverse *= in_place / np.bincount(cell, weight * inverse)[cell]
    return np.asarray(inverse)
