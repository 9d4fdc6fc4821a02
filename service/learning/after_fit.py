"""Keeping a cautious fit's caution while the online rule goes on from it.

The fit gives each cell a penalty, and choices go by value less penalty. An action that the log
gave too little evidence for starts a whole `doubt` below the others, and works its way up.
"""

from service.learning.features.grid import FUZZY, Features
from service.learning.jit import inner, unsigned
from service.learning.schedules import PER_VISIT, rate_after
from service.learning.state import LearnerState
from service.learning.table import CellWeights, action_visits, masked_max


@inner
def doubt_if_untried(learner: LearnerState, features: Features, taken: CellWeights) -> None:
    """In a table, an action's first try starts from its state's value, not the initial one."""
    table, scores = learner.policy.table, learner.scratch.scores
    row, action = taken.rows[0], unsigned(taken.actions[0])
    if learner.grid.kind == FUZZY or table.visits[row, action] > 0:
        return
    state_visits = 0.0
    for other in range(len(scores)):
        state_visits += action_visits(table, features, other)
    if state_visits > 0:
        no_mask = learner.trace.forbidden[:0]
        value = masked_max(table, features, no_mask, scores)
        for i in range(len(learner.arrays)):
            if learner.holds_values[i]:
                learner.arrays[i, row, action] = value
        table.penalty[row, action] = learner.counters[0]["doubt"]


@inner
def fade_penalties(learner: LearnerState, taken: CellWeights, alpha: float) -> None:
    """A penalty fades as fast as new experience replaces the fitted value."""
    table, rate = learner.policy.table, learner.settings.alpha
    for k, row in enumerate(taken.rows):
        action = unsigned(taken.actions[k])
        if rate.per == PER_VISIT:
            alpha = rate_after(rate, table.visits[row, action])
        table.penalty[row, action] *= max(1 - alpha * taken.weights[k], 0.0)
