"""How often the logger took each action, as far as the log shows."""

import math
from collections.abc import Sequence

import numpy as np

from service.learning.jit import Floats, Ints
from service.learning.transitions import Transitions

BIN_VISITS = 10  # for each action, in an average bin
MOST_COUNTED = 1e7  # transitions; more make the bins no smaller


def weights(transitions: Transitions) -> Floats:
    """How many times each transition happened."""
    return np.asarray(transitions.column("weight"), np.float64)


class Bins:
    """A grid over the logged points that is as fine as the size of the log allows.

    `most` limits each input's number of bins.
    """

    def __init__(self, transitions: Transitions, actions: int, most: Sequence[int] = ()) -> None:
        inputs = transitions.state.shape[1]
        size = min(weights(transitions).sum(), MOST_COUNTED)
        bins = max(int((size / (BIN_VISITS * actions)) ** (1 / inputs)), 1)
        shape = [min(bins, limit) for limit in most or [bins] * inputs]
        self.count = math.prod(shape)
        self._edges = [
            np.linspace(column.min(), column.max(), count + 1)[1:-1]
            for column, count in zip(transitions.state.T, shape, strict=True)
        ]

    def of(self, points: Floats) -> Ints:
        place = np.zeros(len(points), np.int64)
        for column, edges in zip(points.T, self._edges, strict=True):
            place = place * (len(edges) + 1) + edges.searchsorted(column)
        return place


def small_bins(transitions: Transitions, actions: int) -> Ints:
    """For each transition, the bin of its state."""
    return Bins(transitions, actions).of(transitions.state)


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
