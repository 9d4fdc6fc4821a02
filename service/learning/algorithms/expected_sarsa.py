"""Expected SARSA, where π is the ε-greedy policy. Sutton and Barto, section 6.6.

Q(S, A) ← Q(S, A) + α [R + γ Σ_a π(a | S′) Q(S′, a) − Q(S, A)]
"""

from service.learning.algorithms.algorithm import Algorithm
from service.learning.jit import inner
from service.learning.masks import is_allowed
from service.learning.state import LearnerState, epsilon_in
from service.learning.table import action_value, masked_max
from service.learning.td_update import Backup, Step, td_update

ALGORITHM = Algorithm("expected_sarsa")


@inner
def update(learner: LearnerState, step: Step) -> Backup:
    table, scores = learner.policy.table, learner.scratch.scores
    best = masked_max(table, step.next_features, step.next_forbidden, scores)
    total, allowed = 0.0, 0
    for action in range(len(scores)):
        if is_allowed(step.next_forbidden, action):
            total += action_value(table, step.next_features, action)
            allowed += 1

    epsilon = epsilon_in(learner, step.next_features)
    next_value = (1 - epsilon) * best + epsilon * total / allowed
    return td_update(learner, table, step, next_value)
