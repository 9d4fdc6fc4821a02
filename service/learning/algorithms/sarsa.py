"""SARSA: on-policy control. Sutton and Barto, section 6.4.

Q(S, A) ← Q(S, A) + α [R + γ Q(S′, A′) − Q(S, A)]
"""

from service.learning.algorithms.algorithm import Algorithm
from service.learning.jit import inner
from service.learning.state import LearnerState
from service.learning.table import action_value
from service.learning.td_update import Backup, Step, td_update

ALGORITHM = Algorithm("sarsa", needs_next_action=True)


@inner
def update(learner: LearnerState, step: Step) -> Backup:
    table = learner.policy.table
    next_value = action_value(table, step.next_features, step.next_action)
    return td_update(learner, table, step, next_value)
