"""Double Q-learning: one table picks the best next action, and the other says what it is worth.

That removes the bias of taking a maximum over noisy values. Sutton and Barto, section 6.7.
A coin decides which table learns a transition; for the first,

    Q₁(S, A) ← Q₁(S, A) + α [R + γ Q₂(S′, argmax_a Q₁(S′, a)) − Q₁(S, A)]

The agent acts on, and reports, the mean of the two.
"""

from service.learning import rng
from service.learning.algorithms.algorithm import Algorithm
from service.learning.jit import inner
from service.learning.state import LearnerState
from service.learning.table import (
    CellWeights,
    Table,
    action_value,
    count_visit,
    first_best,
    score_actions,
)
from service.learning.td_update import Backup, Step, td_update

ALGORITHM = Algorithm(
    "double_q",
    off_policy=True,
    arrays={"q1": "value", "visits1": "visits", "q2": "value", "visits2": "visits"},
)
Q1, VISITS1, Q2, VISITS2 = range(2, 6)  # among a learner's arrays, after the mean's two


@inner
def update(learner: LearnerState, step: Step) -> Backup:
    mean, arrays, scores = learner.policy.table, learner.arrays, learner.scratch.scores
    learning = Table(arrays[Q1], arrays[VISITS1], mean.penalty, mean.tried_only)
    judging = Table(arrays[Q2], arrays[VISITS2], mean.penalty, mean.tried_only)
    if rng.uniform(rng.key_of(learner.settings.seed, rng.UPDATE, step.number), 0) < 0.5:
        learning, judging = judging, learning
    if not step.is_replayed:
        count_visit(learning, step.taken)
    _count_inherited_visits(learning, step.eligible)

    score_actions(learning, step.next_features, step.next_forbidden, scores)
    next_value = action_value(judging, step.next_features, first_best(scores))
    backup = td_update(learner, learning, step, next_value)

    for k, row in enumerate(step.eligible.rows):
        action = step.eligible.actions[k]
        mean.q[row, action] = learning.q[row, action] / 2 + judging.q[row, action] / 2
    return backup


@inner
def _count_inherited_visits(table: Table, eligible: CellWeights) -> None:
    """A trace also holds cells that the other table visited. Such a cell counts as visited once.

    With fewer visits than its trace, α = 1/n would move it by many times δ.
    """
    for k, row in enumerate(eligible.rows):
        if table.visits[row, eligible.actions[k]] < eligible.weights[k]:
            table.visits[row, eligible.actions[k]] = 1.0
