"""TD(0): the value of each state under whatever policy acts. Sutton and Barto, section 6.1.

V(S) ← V(S) + α [R + γ V(S′) − V(S)]
"""

from service.learning.algorithms.algorithm import Algorithm
from service.learning.jit import inner
from service.learning.state import LearnerState
from service.learning.table import action_value
from service.learning.td_update import Backup, Step, td_update

ALGORITHM = Algorithm("td0", predicts=True)


@inner
def update(learner: LearnerState, step: Step) -> Backup:
    table = learner.policy.table
    next_value = action_value(table, step.next_features, 0)  # V is the table's one column.
    return td_update(learner, table, step, next_value)
