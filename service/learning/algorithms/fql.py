"""Fuzzy Q-learning. Glorennec and Jouffe, Fuzzy Q-learning (1997).

Each rule j keeps a value q[j, a] for each action. A state fires some rules, with strengths φ_j
that add up to 1 (features/fuzzy.py). The rules arrive at one action in one of three ways:

    vote        ε-greedily on Q(S, a) = Σ φ_j q[j, a]. Every rule answers for that action.
    strongest   Each rule picks its own a_j ε-greedily, and the strongest rule's pick is taken.
    blend       Each rule picks likewise, and the action is the number Σ φ_j a_j.

Then each rule learns, for the action a_j that it answers for, in proportion to its strength:

    δ = R + γ V(S′) − Σ φ_j q[j, a_j]
    q[j, a_j] ← q[j, a_j] + α δ φ_j

V(S′) is max_a Q(S′, a) when the rules vote, and Σ φ_j(S′) max_a q[j, a] when each picks.
"""

import numpy as np

from service.learning.algorithms.algorithm import Algorithm
from service.learning.features.grid import Features
from service.learning.jit import ActionNumbers, Floats, inner, signed
from service.learning.masks import Masks
from service.learning.policy import BLEND, VOTE, Choice, Exploration, Policy, epsilon_greedy
from service.learning.state import LearnerState
from service.learning.table import masked_max
from service.learning.td_update import Backup, Step, td_update

ALGORITHM = Algorithm("fql", off_policy=True)


@inner
def update(learner: LearnerState, step: Step) -> Backup:
    policy, scores = learner.policy, learner.scratch.scores
    next_value = state_value(policy, step.next_features, step.next_forbidden, scores)
    return td_update(learner, policy.table, step, next_value)


@inner
def state_value(policy: Policy, features: Features, forbidden: Masks, scores: Floats) -> float:
    """V(S)"""
    if policy.inference == VOTE:
        return masked_max(policy.table, features, forbidden, scores)
    total = 0.0
    for k in range(len(features.rows)):
        total += masked_max(policy.table, _one_rule(features, k), forbidden, scores)
    return total


@inner
def let_each_rule_pick(
    policy: Policy,
    features: Features,
    forbidden: Masks,
    exploration: Exploration,
    picks: ActionNumbers,
    scores: Floats,
) -> Choice:
    """The choice of `strongest` or `blend`. `picks` gets each firing rule's a_j."""
    strongest, strength, all_greedy = Choice(0, 0.0, 0.0, True, 0.0), -1.0, True
    for k, weight in enumerate(features.weights):
        pick = epsilon_greedy(policy, _one_rule(features, k), forbidden, exploration, 2 * k, scores)
        picks[k] = pick.action
        all_greedy &= pick.is_greedy
        if weight > strength:
            strongest, strength = pick, weight

    if policy.inference == BLEND:
        amount = _blend(policy.amounts, features, picks)
        return Choice(signed(picks[0]), np.nan, np.nan, all_greedy, amount)
    return strongest


@inner
def _blend(amounts: Floats, features: Features, picks: ActionNumbers) -> float:
    """Σ φ_j a_j. Rounding may not carry it past the picks."""
    total, least, most = 0.0, np.inf, -np.inf
    for k, weight in enumerate(features.weights):
        amount = amounts[picks[k]]
        total += weight * amount
        least, most = min(least, amount), max(most, amount)
    return min(max(total, least), most)


@inner
def _one_rule(features: Features, k: int) -> Features:
    """One firing rule with its strength, so that its action values are φ_j q[j, a]."""
    return Features(features.rows[k : k + 1], features.weights[k : k + 1])
