"""The algorithms, each in a file of its name. They work on any features."""

from service.learning.algorithms import double_q, expected_sarsa, fql, q_learning, sarsa, td
from service.learning.algorithms.algorithm import Algorithm
from service.learning.jit import inner
from service.learning.state import LearnerState
from service.learning.td_update import Backup, Step

ALGORITHMS: list[Algorithm] = [
    module.ALGORITHM for module in (td, q_learning, fql, sarsa, expected_sarsa, double_q)
]
TD, Q_LEARNING, FQL, SARSA, EXPECTED_SARSA, DOUBLE_Q = range(len(ALGORITHMS))


@inner
def update(learner: LearnerState, step: Step) -> Backup:
    """One branch for each, so that the loops around this are compiled once for them all."""
    algorithm = learner.settings.algorithm
    if algorithm == Q_LEARNING:
        return q_learning.update(learner, step)
    if algorithm == FQL:
        return fql.update(learner, step)
    if algorithm == SARSA:
        return sarsa.update(learner, step)
    if algorithm == EXPECTED_SARSA:
        return expected_sarsa.update(learner, step)
    if algorithm == DOUBLE_Q:
        return double_q.update(learner, step)
    return td.update(learner, step)
