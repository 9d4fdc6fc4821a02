"""From a state to the table rows that it touches, and their weights φ."""

from typing import NamedTuple

from service.learning.jit import Floats, Ints, RowNumbers, inner, kernel, unsigned

LABELS, BINS, FUZZY = range(3)


class Grid(NamedTuple):
    """How states map to rows. Rows count through the inputs' cuts, the last input fastest."""

    kind: int
    low: Floats
    high: Floats
    first: Ints  # input i has the cuts first[i] up to first[i + 1]
    corners: Floats  # each cut's a, b, c, d; a bin runs from its a up to the next bin's


class Firing(NamedTuple):
    rows: RowNumbers
    weights: Floats


@inner
def fire(grid: Grid, state: Floats, room: Firing) -> Firing:
    """The rows that a state touches, written into `room`. A label's one number is its row."""
    rows, weights = room
    rows[0] = int(state[0]) if grid.kind == LABELS else 0
    weights[0] = 1.0
    count = 1
    for i in range(len(grid.low)):
        x = min(state[i], grid.high[i]) if state[i] > grid.low[i] else grid.low[i]  # NaN too
        cuts = grid.corners[grid.first[i] : grid.first[i + 1]]
        if grid.kind == BINS:
            rows[0] = rows[0] * len(cuts) + _bin(cuts, x)
        else:
            count = _split(cuts, x, room, count)
    return Firing(rows[:count], weights[:count])


@inner
def _bin(cuts: Floats, x: float) -> int:
    low, high = 0, len(cuts) - 1
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if cuts[middle, 0] <= x else (low, middle - 1)
    return low


@inner
def _split(sets: Floats, x: float, room: Firing, count: int) -> int:
    """Split each of the first `count` partial rules by the sets that hold x. Gives the new count.

    Normalising each input's memberships normalises their products too.
    """
    rows, weights = room
    first, last, total = len(sets), 0, 0.0
    for j in range(len(sets)):
        if (sets[j, 0] <= x) & (x <= sets[j, 3]):
            degree = _membership(sets[j], x)
            if degree > 0:
                first, last, total = min(first, j), j, total + degree
    written = count
    for j in range(last, first - 1, -1):  # The first set comes last: it overwrites the source.
        degree = _membership(sets[j], x)
        if degree > 0:
            share, at = degree / total, 0 if j == first else written
            for k in range(count):
                rows[unsigned(at + k)] = rows[k] * len(sets) + j
                weights[unsigned(at + k)] = weights[k] * share
            written = max(written, at + count)
    return written


@inner
def _membership(corners: Floats, x: float) -> float:
    a, b, c, d = corners[0], corners[1], corners[2], corners[3]
    if x < b:
        return float((x - a) / (b - a)) if x > a else 0.0
    if x > c:
        return float((d - x) / (d - c)) if x < d else 0.0
    return 1.0


@inner
def _count_fired(grid: Grid, state: Floats, room: Firing) -> int:
    return len(fire(grid, state, room).rows)


@kernel
def fire_all(grid: Grid, states: Floats, rows: RowNumbers, weights: Floats) -> None:
    """Fill a line of `rows` and `weights` for each state. What is left over repeats a row."""
    for i in range(len(states)):
        for k in range(_count_fired(grid, states[i], Firing(rows[i], weights[i])), rows.shape[1]):
            rows[i, k] = rows[i, 0]
            weights[i, k] = 0.0
