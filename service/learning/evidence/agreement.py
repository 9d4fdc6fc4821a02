"""What a policy would have done at each transition of a log."""

import numpy as np

from service.learning.evidence.learners import TargetPolicy
from service.learning.evidence.log import Log
from service.learning.jit import Bools, Floats, Ints
from service.learning.masks import Masks, unpack

PROBABILITIES_AT_ONCE = 2_000_000
TRIED = 0.5  # visits, summed over the rules that fire


class Agreement:
    """Until it is asked about a transition, the policy abstains there."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self.probability = np.zeros(len(log.weight))  # of the logged action
        self.tried = np.zeros(len(log.weight))  # of any action that was logged there
        self.abstains: Bools = np.ones(len(log.weight), np.bool_)

    def ask(self, policy: TargetPolicy, rows: Ints) -> None:
        log = self._log
        size = PROBABILITIES_AT_ONCE // log.actions
        numbered = log.transitions.is_labelled
        if numbered and log.rows <= size:
            size = len(log.weight)
        for first in range(0, len(rows), size):
            some = rows[first : first + size]
            states = log.transitions.state[some]
            if numbered:  # Each distinct state is asked about once.
                present = np.bincount(states) > 0
                states, line = np.flatnonzero(present), (np.cumsum(present) - 1)[states]
                visits = log.action_visits[states]
            else:
                line, visits = np.arange(len(some)), log.here[some] @ log.action_visits
            chances = policy(states)
            if log.forbidden is not None:
                chances, visits = _masked(chances[line], log.forbidden[some]), visits[line]
                line = np.arange(len(some))
            self.probability[some] = chances[line, log.transitions.action[some]]
            self.tried[some] = np.einsum("ij,ij->i", chances, visits >= TRIED)[line]
            self.abstains[some] = (chances.sum(axis=1) == 0)[line]


def _masked(chances: Floats, forbidden: Masks) -> Floats:
    """Where the policy has no allowed choice it abstains, unless only one action is allowed."""
    allowed = unpack(forbidden, chances.shape[1])
    left = np.where(allowed.sum(axis=1, keepdims=True) == 1, 1.0, chances) * allowed
    total = left.sum(axis=1, keepdims=True)
    return np.asarray(left / np.where(total > 0, total, 1))
