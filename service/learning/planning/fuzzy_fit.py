"""Fitted fuzzy Q-iteration: the rule values at which the fuzzy TD update comes to rest.

Averaging the targets under each rule turns the rules into a finite MDP, whose solution always
exists but is blurred. Starting there, least-squares policy iteration (Lagoudakis and Parr, 2003)
solves the equations themselves. It may fail to settle, so each rule keeps some pull toward its
neighbours, which is raised until it does.
"""

from typing import NamedTuple

import numpy as np

from service.learning.checkpoint import Cells
from service.learning.features import FeatureMap
from service.learning.jit import Floats
from service.learning.planning.rule_equations import RuleEquations, solved
from service.learning.planning.rule_equations import TooManyTransitions as TooManyTransitions
from service.learning.transitions import Transitions

PULLS = (1.0, 30.0, 1_000.0)
AVERAGING = 1e100  # a pull that never fades
ROUNDS = 25
SETTLED = 1e-3  # the largest mean δ in a cell, as a share of the spread of the values
GROWTH = 4  # values that are so many times the averaged ones have diverged


class FuzzyFit(NamedTuple):
    cells: Cells  # all of them; one never logged has the lowest value of its rule, or of all
    blurred: bool


def fit_rules(
    transitions: Transitions, features: FeatureMap, actions: int, gamma: float, votes: bool
) -> FuzzyFit:
    """If the rules vote, the next action is their joint choice; otherwise each has its own."""
    equations = RuleEquations(transitions, features, actions, gamma, votes)
    values, pull = optimal_values(equations)
    rule, action = np.indices(equations.visits.shape).reshape(2, -1)
    table = values[equations.stand_ins(values)]
    return FuzzyFit(Cells(rule, action, table.ravel(), equations.visits.ravel()), pull > PULLS[0])


def optimal_values(equations: RuleEquations) -> tuple[Floats, float]:
    """The values, and the pull at which they settled."""
    averaged = equations.averaged()
    for pull in PULLS:
        if (values := _least_squares(equations, averaged, pull)) is not None:
            return values, pull
    return averaged, AVERAGING


@np.errstate(all="ignore")
def _least_squares(equations: RuleEquations, start: Floats, pull: float) -> Floats | None:
    """None if it does not settle on values of about the size of those at the start."""
    estimate, reward = equations.estimate(pull), equations.reward
    size = np.abs(start).max()
    spread = max(np.ptp(start), np.ptp(reward), 1e-6 * size)
    values, best, least = start, None, SETTLED * spread
    for _ in range(ROUNDS):
        source = equations.stand_ins(values)
        reading = equations.reading(source, equations.next_actions(values[source]))
        system = estimate - equations.gamma * (equations.mean @ reading)
        error = np.abs(system @ values - reward).max()
        if error <= least and np.abs(values).max() <= GROWTH * size:
            best, least = values, error
        if error <= 1e-10 * spread or not np.isfinite(error):
            break
        values = solved(system, reward, values)
    return best
