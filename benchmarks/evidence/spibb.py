"""Πb-SPIBB (Laroche and others, 2019), with the baseline counted from the log.

An action with fewer visits than the threshold keeps its logged probability. The rest of a state's
probability goes to the best of its other actions.
"""

import numpy as np

from benchmarks.evidence.problem import Problem
from service.learning.evidence.model import CountedModel
from service.learning.jit import Floats
from service.learning.planning.counts import Tally
from service.learning.planning.solver import evaluate
from service.learning.transitions import Transitions

ROUNDS = 30


def spibb(problem: Problem, log: Transitions, threshold: int) -> tuple[Floats, Floats]:
    """The policy, and the values that it claims."""
    model = CountedModel(Tally(log, problem.states, problem.actions).means(), problem.gamma)
    pairs, trusted = model.pairs, model.visits >= threshold
    free = pairs.total(model.logged_policy * trusted)[pairs.state]
    weight, values = model.logged_policy, np.zeros(problem.states)
    for _ in range(ROUNDS):
        values = evaluate(pairs, weight, problem.gamma, values)
        best = pairs.best(np.where(trusted, model.q(pairs.reward, values), -np.inf))
        previous, weight = weight, np.where(trusted, best * free, model.logged_policy)
        if (weight == previous).all():
            break
    policy = np.where(model.known[:, None], 0.0, problem.logger)
    policy[pairs.state, pairs.action] = weight
    return policy, values
