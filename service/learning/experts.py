"""Expert rules steer the choice of action, and leave the values alone."""

from typing import NamedTuple

import numpy as np

from service.learning.features.grid import Features
from service.learning.jit import Floats, Ints, inner
from service.learning.masks import Masks, is_allowed
from service.learning.table import Table, action_visits, score

NO_ADVICE = -1
EVIDENCE = 3.0  # visits that an action needs before it may overrule an expert


class Advice(NamedTuple):
    actions: Ints  # the expert's action for each fuzzy rule; empty with no expert rules
    # One number. A higher value is what is left of an optimistic initial value, and proves nothing.
    ceiling: Floats


@inner
def heed_advice(
    advice: Advice, table: Table, features: Features, forbidden: Masks, scores: Floats, best: float
) -> float:
    """Keep to the expert's action until it and a better one have both been tried enough.

    Rules out the other candidates in `scores`, whose highest is `best`. Gives the highest left.
    """
    advised, strength = _most_advised(advice, features, forbidden, len(scores))
    if advised == NO_ADVICE:
        return best

    best = own = scores[advised] = score(table, features, advised)
    expert_tried = action_visits(table, features, advised) >= EVIDENCE * strength
    for action in range(len(scores)):
        both_tried = expert_tried and action_visits(table, features, action) >= EVIDENCE * strength
        overrules = both_tried and own < scores[action] <= advice.ceiling[0]
        if action != advised and not overrules:
            scores[action] = -np.inf
        best = max(best, scores[action])
    return best


@inner
def _most_advised(
    advice: Advice, features: Features, forbidden: Masks, actions: int
) -> tuple[int, float]:
    """The allowed action that the firing rules advise most strongly, and how strongly."""
    advised, strength = NO_ADVICE, 0.0
    for action in range(actions):
        vote = 0.0
        for k, row in enumerate(features.rows):
            if advice.actions[row] == action:
                vote += features.weights[k]
        if vote > strength and is_allowed(forbidden, action):
            advised, strength = action, vote
    return advised, strength
