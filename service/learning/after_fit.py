"""Keeping a cautious fit's caution while the online rule goes on from it.

The fit gives each cell a penalty, and choices go by value less penalty. An action that the log
gave too little evidence for starts a whole `doubt` below the others, and works its way up.
"""

from service.learning.features.grid import FUZZY, Features
from service.learning.jit import inner, unsigned
from service.learning.schedules import PER_VISIT, rate_after
from service.learning.state import LearnerState
from service.learning.table import CellWeights, action_visits, masked_max

HALF_BELIEVED = 10  # visits after its first, at which half of an action's good news counts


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
def revise_penalties(
    learner: LearnerState, taken: CellWeights, alpha: float, td_error: float
) -> None:
    """A penalty fades as fast as new experience replaces the fitted value.

    It also takes up good news about an action with few visits, and all of it at the first. So one
    lucky transition changes no choice.
    """
    table, rate = learner.policy.table, learner.settings.alpha
    for k, row in enumerate(taken.rows):
        action = unsigned(taken.actions[k])
        visits, penalty = table.visits[row, action], table.penalty[row, action]
        if rate.per == PER_VISIT:
            alpha = rate_after(rate, visits)
        step = min(alpha * taken.weights[k], 1.0)
        good_news = step * max(td_error + penalty, 0.0)
        withheld = HALF_BELIEVED / (HALF_BELIEVED + max(visits - 1, 0.0))
        table.penalty[row, action] = (1 - step) * penalty + withheld * good_news
