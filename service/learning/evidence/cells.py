"""What a cautious fit gives."""

from typing import NamedTuple

import numpy as np

from service.learning.jit import Floats, Ints


class CautiousCells(NamedTuple):
    """The recommended action is the first tried one with the highest Σ φ · (value − penalty)."""

    state: Ints
    action: Ints
    value: Floats  # of taking the action, and then following the recommendations
    visits: Floats
    standard_error: Floats  # nan where it cannot be estimated
    penalty: Floats  # finite, and 0 or more


def doubt_for(values: Floats) -> float:
    """A penalty that outweighs any difference between a table's values.

    An action with too little evidence gets it, so that later learning does not promote that action
    just by nudging another's value down.
    """
    with np.errstate(over="ignore"):
        size = np.ptp(values) + np.abs(values).max() if len(values) else 0.0
    return float(min(size, 1e300)) or 1.0
