"""What a choice of actions assumes about states that are reached but never left."""

import numpy as np

from service.learning.evidence.model import ROUGH, CountedModel
from service.learning.jit import Bools, Floats

DEPTH = 30  # steps; how far ahead a certain dead end is seen


def wary_value(model: CountedModel, q: Floats) -> float:
    """The lowest value in the log, or 0 if no reward is negative."""
    if model.counts.reward.min() >= 0:
        return 0.0
    return min(float(q.min()), model.dead_end_value) * (1 + 100 * ROUGH)


def deterrent(model: CountedModel, eligible: Bools) -> Floats:
    """A cost for each pair that is sure to lead to a dead end, where another need not.

    It is that of the worst reward for ever. To charge so much for every chance of a dead end
    would let a few unfinished episodes decide the whole policy.
    """
    pairs, gamma, worst = model.pairs, model.gamma, min(model.counts.reward.min(), 0.0)
    if worst == 0 or not model.to_dead_end.any():
        return np.zeros(len(eligible))
    doomed = _doomed(model)
    avoidable = doomed & pairs.having(eligible & ~doomed)[pairs.state]
    horizon = gamma / (1 - gamma) if gamma < 1 else pairs.states
    return np.where(avoidable, -worst * horizon, 0.0)


def _doomed(model: CountedModel) -> Bools:
    """The pairs from which every way leads to a dead end."""
    pairs, doomed = model.pairs, np.zeros(len(model.visits), np.bool_)
    lost = np.zeros(pairs.states, np.bool_)
    for _ in range(DEPTH):
        doomed = model.to_dead_end + pairs.moves @ lost > 1 - 1e-9
        before, lost = lost, ~pairs.having(~doomed) & model.known
        if (lost == before).all():
            break
    return doomed
