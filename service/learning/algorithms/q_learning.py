"""Q-learning: off-policy control. Sutton and Barto, section 6.5.

Q(S, A) ← Q(S, A) + α [R + γ max_a Q(S′, a) − Q(S, A)]
"""

from service.learning.algorithms.algorithm import Algorithm
from service.learning.jit import inner
from service.learning.state import LearnerState
from service.learning.table import masked_max
from service.learning.td_update import Backup, Step, td_update

ALGORITHM = Algorithm("q_learning", off_policy=True)


@inner
def update(learner: LearnerState, step: Step) -> Backup:
    table = learner.policy.table
    next_value = masked_max(table, step.next_features, step.next_forbidden, learner.scratch.scores)
    return td_update(learner, table, step, next_value)
