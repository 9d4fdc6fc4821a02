"""What an action must make up for, before it is preferred to the one that was usually logged."""

import numpy as np

from service.learning.jit import Bools, Floats

MARGIN = 1.4  # standard errors
PRIOR_VISITS = 30.0  # an advantage is believed by the share n / (n + 30)
MOST_SHRINKAGE = 3.0  # standard errors; so an advantage that is free of noise is kept whole
FEW_VISITS = 5.0
RARE_SHARE = 0.1  # of the usual action's visits


def penalties(
    advantage: Floats, variance: Floats, visits: Floats, usual_visits: Floats, caution: float
) -> Floats:
    """Each cell's penalty, given its advantage over the logged mix of actions.

    Only noise beyond that of the usual action is penalised. So keeping to the log is free, and
    among actions that were tried equally the highest value wins.
    """
    usual_visits = np.maximum(usual_visits, visits)
    error = np.sqrt(variance / visits)
    excess_error = error - np.sqrt(variance / usual_visits)
    prior = caution * PRIOR_VISITS
    doubt = 1 - (visits / (visits + prior)) / (usual_visits / (usual_visits + prior))
    shrinkage = np.minimum(doubt * np.maximum(advantage, 0), caution * MOST_SHRINKAGE * error)
    return np.asarray(caution * MARGIN * excess_error + shrinkage)


def too_rare(visits: Floats, usual_visits: Floats, caution: float) -> Bools:
    """The cells that no luck can recommend: so few visits say nothing about their own noise."""
    return (visits < caution * FEW_VISITS) & (visits < RARE_SHARE * usual_visits)
