"""The temporal-difference update, for every algorithm and every caller.

    δ = r + γ · next − Q          q[j, a_j] += α · δ · φ_j

Sutton and Barto, Reinforcement Learning (2nd edition), chapter 6; Glorennec and Jouffe, Fuzzy
Q-learning (1997). A plain table is the case of one row j with φ = 1.
"""

from typing import NamedTuple

import numpy as np

from service.learning.core import (
    ACTION,
    EXPECTED,
    NEXT_ACTION,
    PER_VISIT,
    PICKED,
    REWARD,
    SAMPLED,
    TERMINATED,
    VOTE,
    Core,
)
from service.learning.features import Firing
from service.learning.jit import Floats, inner, unsigned
from service.learning.policy import alone, epsilon_in, is_allowed, rank, rate_after, weighted


class Sample(NamedTuple):
    """A transition, with the rows that its two states touch."""

    line: Floats
    action: int
    here: Firing
    there: Firing


@inner
def sample_of(line: Floats, here: Firing, there: Firing) -> Sample:
    return Sample(line, int(line[ACTION]), here, there)


@inner
def td_target(core: Core, sample: Sample) -> float:
    """r + γ · next"""
    if sample.line[TERMINATED]:
        return float(sample.line[REWARD])
    return float(sample.line[REWARD] + core.method.gamma * next_value(core, sample))


@inner
def estimate(core: Core, sample: Sample) -> float:
    """Q = Σ φ_j · q[j, a_j]"""
    total = 0.0
    for k, row in enumerate(sample.here.rows):
        total += sample.here.weights[k] * core.table.q[row, credited(core, sample, k)]
    return total


@inner
def update(core: Core, sample: Sample, alpha: float, error: float) -> float:
    """q[j, a_j] += α · δ · φ_j. Gives 0, or NaN if a cell overflowed."""
    check = 0.0
    for k, row in enumerate(sample.here.rows):
        check += nudge(core, row, credited(core, sample, k), alpha, error * sample.here.weights[k])
    return check


@inner
def next_value(core: Core, sample: Sample) -> float:
    """SARSA's next action's value, Q-learning's best, or their mean under the ε-greedy policy."""
    if core.method.target == SAMPLED:
        return weighted(core.table.q, sample.there, int(sample.line[NEXT_ACTION]))

    forbidden = sample.line[core.layout.forbidden :]
    best = best_value(core, sample.there, forbidden)
    if core.method.target != EXPECTED:
        return best

    total, allowed = 0.0, 0
    for action in range(len(core.scores)):
        if is_allowed(forbidden, action):
            total += weighted(core.table.q, sample.there, action)
            allowed += 1
    epsilon = epsilon_in(core, sample.there)
    return (1 - epsilon) * best + epsilon * total / allowed


@inner
def best_value(core: Core, at: Firing, forbidden: Floats) -> float:
    """The maximum over actions: of the rules' vote, or else for each rule by itself."""
    table, voting = core.table, core.table.inference == VOTE
    total = 0.0
    for k in range(1 if voting else len(at.rows)):
        total += rank(table, at if voting else alone(at, k), forbidden, core.scores)
    return total


@inner
def credited(core: Core, sample: Sample, k: int) -> int:
    """a_j: the action for which the k-th row that fired answers."""
    if sample.action == PICKED:
        return unsigned(sample.line[core.layout.picks + k])
    return unsigned(sample.action)


@inner
def nudge(core: Core, row: int, action: int, alpha: float, error: float) -> float:
    """Move one cell by α · error, and note it for the next commit."""
    if core.method.alpha.per == PER_VISIT:
        alpha = rate_after(core.method.alpha, core.table.visits[row, action])
    value = core.table.q[row, action] + alpha * error
    core.table.q[row, action] = value
    note_change(core, row, action)
    return float(value * 0)


@inner
def note_change(core: Core, row: int, action: int) -> None:
    if not core.changed[row, action]:
        tally = core.tallies[0]
        core.changed[row, action] = True
        core.changes[tally["changes"]] = int(row) * len(core.scores) + np.int64(action)
        tally["changes"] += 1
