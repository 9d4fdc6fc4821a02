"""From a state to the rows of the table that it touches. Any algorithm works on any of these."""

import math
from collections.abc import Sequence

import numpy as np

from service.learning.features import bins, fuzzy, tabular
from service.learning.features.grid import BINS, FUZZY, TABULAR, Features, Grid
from service.learning.jit import Floats, RowNumbers, inner, kernel


@inner
def features_of(grid: Grid, state: Floats, out: Features) -> Features:
    """φ(state), as a part of `out`."""
    count = write_features(grid, state, out)
    return Features(out.rows[:count], out.weights[:count])


@inner
def write_features(grid: Grid, state: Floats, out: Features) -> int:
    if grid.kind == TABULAR:
        return tabular.write_features(state, out)
    if grid.kind == BINS:
        return bins.write_features(grid, state, out)
    return fuzzy.write_features(grid, state, out)


@kernel
def _write_padded(grid: Grid, states: Floats, rows: RowNumbers, weights: Floats) -> None:
    for i in range(len(states)):
        count = write_features(grid, states[i], Features(rows[i], weights[i]))
        for k in range(count, rows.shape[1]):
            rows[i, k] = rows[i, 0]
            weights[i, k] = 0.0


class FeatureMap:
    """With no inputs it is a table, which gains a row for each new state."""

    def __init__(
        self,
        kind: int = TABULAR,
        ranges: Sequence[tuple[float, float]] = (),
        cuts: Sequence[Floats] = (),
    ) -> None:
        self.is_tabular, self.is_fuzzy = kind == TABULAR, kind == FUZZY
        self.shape = [len(corners) for corners in cuts]
        self.rows = math.prod(self.shape) if cuts else 0
        self.size = len(cuts) or 1  # the numbers that make a state
        self.firing = 1  # the most rows that a state touches
        if self.is_fuzzy:
            self.firing = math.prod(int(fuzzy.coverage(sets)[1].max()) for sets in cuts)
        self.grid = Grid(
            kind,
            low=np.array([low for low, _ in ranges], np.float64),
            high=np.array([high for _, high in ranges], np.float64),
            first=np.cumsum([0, *self.shape]),
            corners=np.concatenate([np.empty((0, 4)), *cuts]),
        )

    def fire(self, states: Floats) -> tuple[RowNumbers, Floats]:
        """For each state, its rows and their weights, padded with a repeated row of weight 0."""
        rows = np.empty((len(states), self.firing), np.uint32)
        weights = np.empty(rows.shape)
        _write_padded(self.grid, np.ascontiguousarray(states, np.float64), rows, weights)
        return rows, weights

    def blank_features(self) -> Features:
        return Features(np.zeros(self.firing, np.uint32), np.zeros(self.firing))
