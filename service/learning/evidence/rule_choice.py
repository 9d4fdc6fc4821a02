"""The cautious policy of a rule base: least-squares policy iteration with penalties."""

from typing import NamedTuple

import numpy as np

from service.learning.evidence.caution import penalties, too_rare
from service.learning.evidence.rule_model import RuleModel
from service.learning.jit import Bools, Floats, Ints
from service.learning.planning.fuzzy_fit import AVERAGING, GROWTH, PULLS
from service.learning.planning.linear import Sparse
from service.learning.planning.rule_equations import solved

MISFITS = 3.0  # a gain is believed if it is so many times what the rules miss
HABIT = 0.2  # typical standard errors, for each unit of the logger's log-odds
ROUNDS = 8
PENALTY_ROUNDS = 5  # after which the penalties are fixed
ADVANTAGE_PULL = 100.0
CAUTION = 1.5  # beside a table's; neighbouring cells share visits, which overstates each one's


class RuleChoice(NamedTuple):
    scores: Floats  # rules × actions: the value less all the penalties from here on
    source: Ints  # rules × actions: the logged cell whose value each cell has
    values: Floats  # for each logged cell
    variance: Floats  # likewise
    td_error: Floats  # for each transition
    estimate: Sparse
    blurred: bool


@np.errstate(all="ignore")
def choose_by_rules(model: RuleModel, caution: float) -> RuleChoice:
    averaged = model.equations.averaged()
    attempts = (_iterate(model, CAUTION * caution, averaged, pull) for pull in (*PULLS, AVERAGING))
    choice = next(choice for choice in attempts if choice is not None)
    if model.even.any():
        return choice
    gain = _gain(model, choice.scores, choice.values)
    if gain >= MISFITS * _misfit(model, choice):
        return choice
    if _gain(model, model.logits, choice.values) <= min(gain, 0):  # Nor can they imitate the log.
        return choice
    # The rules cannot express what matters, so they keep to the logged actions.
    scale = np.sqrt(np.average(choice.variance, weights=model.visits)) or 1.0
    return choice._replace(scores=scale * model.logits)


def _gain(model: RuleModel, scores: Floats, values: Floats) -> float:
    """Of the policy with these scores over the logger, in a finer view than the rules' own."""
    equations = model.equations
    of_rules = model.pairs.total(model.logged_policy * values)
    targets = equations.steps.reward + equations.gamma * (equations.there @ of_rules)
    return model.misfit.gain(equations.actions(scores), targets - equations.firing @ of_rules)


def _misfit(model: RuleModel, choice: RuleChoice) -> float:
    """How far the choice's values are from what they should be, at a typical point."""
    missed = model.misfit.mean_square(model.equations.actions(choice.scores), choice.td_error)
    return float(np.sqrt(np.average(missed, weights=model.visits)))


def _iterate(model: RuleModel, caution: float, averaged: Floats, pull: float) -> RuleChoice | None:
    """None if the values diverge, unless no more pull is left to try."""
    equations, pairs, visits = model.equations, model.pairs, model.visits
    estimate = model.estimate(pull, ADVANTAGE_PULL)
    usual_visits = np.where(model.even[pairs.state], visits, pairs.highest(visits))
    eligible = ~too_rare(visits, usual_visits, caution)

    def doubts(values: Floats, next_values: Floats) -> tuple[Floats, Floats]:
        variance = model.variance(values, next_values)
        advantage = values - pairs.total(model.logged_policy * values)[pairs.state]
        return penalties(advantage, variance, visits, usual_visits, caution), variance

    # Started from the logged policy, the iteration can settle on one that never reaches a far goal.
    best = averaged[equations.stand_ins(averaged)].max(axis=1)
    penalty, variance = doubts(averaged, equations.there @ best)
    source = equations.stand_ins(averaged - penalty)
    scores = _scores(model, averaged - penalty, eligible, variance) + _habit(
        model, variance, caution
    )
    penalty, values, actions = np.zeros_like(visits), averaged, None
    for round_ in range(ROUNDS):
        previous, actions = actions, equations.next_actions(scores)
        if round_ >= PENALTY_ROUNDS and previous is not None and (actions == previous).all():
            break
        reading = equations.reading(source, actions)
        reward = equations.reward - estimate @ penalty
        improved = solved(model.system(estimate, reading), reward, values - penalty, 1e-8)
        values = improved + penalty if np.isfinite(improved).all() else averaged
        if round_ < PENALTY_ROUNDS:
            penalty, variance = doubts(values, reading @ (values - penalty))
        source = equations.stand_ins(values - penalty)
        scores = _scores(model, values - penalty, eligible, variance) + _habit(
            model, variance, caution
        )

    size = max(np.abs(averaged).max(), np.abs(equations.reward).max())
    settled = np.isfinite(improved).all() and np.abs(values).max() <= GROWTH * size
    if not settled and pull < AVERAGING:
        return None
    td_error = model.td_errors(values, reading @ (values - penalty))
    return RuleChoice(scores, source, values, variance, td_error, estimate, blurred=pull > PULLS[0])


def _habit(model: RuleModel, variance: Floats, caution: float) -> Floats | float:
    """Rules × actions: a bonus for what the logger did, which fades as the log grows.

    An action may be usual under a rule and yet rare at some of its points, where the rule's
    penalties cannot reach it.
    """
    if model.even.any():
        return 0.0
    error = np.sqrt(np.average(variance, weights=model.visits) / model.visits.mean())
    return np.asarray(HABIT * caution * error * model.logits)


def _scores(model: RuleModel, score: Floats, eligible: Bools, variance: Floats) -> Floats:
    """Rules × actions. What is too rare, or was never logged, comes last in its rule."""
    equations, pairs = model.equations, model.pairs
    rounding = 1e-9 * (np.abs(score).max() or 1)
    margin = np.sqrt(pairs.total(model.logged_policy * variance)) + rounding
    lowest = equations.table(np.where(eligible, score, np.inf), np.inf).min(axis=1)
    last = np.where(np.isfinite(lowest), lowest - margin, score.min())
    score = np.where(eligible, score, np.minimum(score, last[pairs.state]))
    return np.where(equations.logged, equations.table(score, 0.0), last[:, None])
