"""The temporal-difference update, which every algorithm ends in.

    δ = R + γ · next_value − Q(S, A)
    q[j, a] ← q[j, a] + α · δ · z[j, a]

An algorithm says what stands for the next state's value. z is φ(S) in the column of the action
taken, or an eligibility trace. A plain table is the case of one cell with z = 1.

Sutton and Barto, Reinforcement Learning: An Introduction (2nd edition), chapters 6, 9 and 12.
"""

from typing import NamedTuple

import numpy as np

from service.learning.features.grid import Features
from service.learning.jit import inner, unsigned
from service.learning.masks import Masks
from service.learning.schedules import PER_VISIT, rate_after
from service.learning.state import LearnerState, mark_changed
from service.learning.table import CellWeights, Table, value_of_cells


class Step(NamedTuple):
    """One transition (S, A, R, S′), as an update sees it."""

    taken: CellWeights  # the features of S and A
    reward: float
    terminated: bool
    next_features: Features
    next_forbidden: Masks
    next_action: int

    eligible: CellWeights  # z
    alpha: float  # unless each cell has its own, by its visits
    later_return: float  # in replay, the λ-return from S′ on; NaN if it is not at hand
    number: int  # which stays the same when the transition is replayed
    is_replayed: bool


class Backup(NamedTuple):
    target: float
    td_error: float


@inner
def td_update(learner: LearnerState, table: Table, step: Step, next_value: float) -> Backup:
    settings = learner.settings
    if step.terminated:
        next_value = 0.0
    if not np.isnan(step.later_return):
        next_value += settings.trace_decay * (step.later_return - next_value)

    target = step.reward + settings.gamma * next_value
    td_error = target - value_of_cells(table, step.taken)

    for k, row in enumerate(step.eligible.rows):
        action, alpha = unsigned(step.eligible.actions[k]), step.alpha
        if settings.alpha.per == PER_VISIT:
            alpha = rate_after(settings.alpha, table.visits[row, action])
        table.q[row, action] += alpha * (td_error * step.eligible.weights[k])
        mark_changed(learner.changes, row, action)
    return Backup(target, td_error)
