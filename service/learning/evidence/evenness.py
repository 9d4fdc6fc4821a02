"""Where the logger had no usual action: its counts differ little, or only by chance."""

import numpy as np

from service.learning.jit import Bools, Floats
from service.learning.planning.pairs import Pairs

LEVEL = 1e-3  # of the tests
TOLERANCE = 0.04  # the squared coefficient of variation of shares that are about equal


def evenly_tried(pairs: Pairs, counts: Floats) -> Bools:
    """For each state, whether Pearson's χ² test finds its actions about equally likely.

    A few visits look even under any logger, so the log as a whole must pass the test too.
    """
    from scipy.special import chdtrc

    total, tried = pairs.total(counts), np.bincount(pairs.state, minlength=pairs.states)
    choices = tried > 1
    chi_square = tried * pairs.total(counts**2) / np.where(total > 0, total, 1) - total
    excess, freedom = (chi_square - TOLERANCE * total)[choices], tried[choices] - 1
    even = np.zeros(pairs.states, np.bool_)
    if choices.any() and chdtrc(freedom.sum(), max(excess.sum(), 0)) > LEVEL:
        even[choices] = chdtrc(freedom, np.maximum(excess, 0)) > LEVEL / len(freedom)
    return even
