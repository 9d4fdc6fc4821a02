"""The types that all feature maps share."""

from typing import NamedTuple

from service.learning.jit import Floats, Ints, RowNumbers, inner

TABULAR, BINS, FUZZY = range(3)


class Features(NamedTuple):
    """φ(state): the rows of the table that a state touches, and weights that add up to 1."""

    rows: RowNumbers
    weights: Floats


class Grid(NamedTuple):
    """How inputs are cut into bins or sets. Rows count through the cuts, the last input fastest."""

    kind: int
    low: Floats
    high: Floats
    first: Ints  # input i has the cuts first[i] up to first[i + 1]
    corners: Floats  # each cut as a trapezoid: a, b, c, d


@inner
def clipped(grid: Grid, state: Floats, i: int) -> float:
    """Input i, held within its range. NaN counts as the low end."""
    return float(min(state[i], grid.high[i]) if state[i] > grid.low[i] else grid.low[i])
