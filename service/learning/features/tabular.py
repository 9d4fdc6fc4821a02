"""A table: each state has a row of its own."""

from service.learning.features.grid import Features
from service.learning.jit import Floats, inner


@inner
def write_features(state: Floats, out: Features) -> int:
    """The state's one number is its row. Gives how many rows were written."""
    out.rows[0] = int(state[0])
    out.weights[0] = 1.0
    return 1
