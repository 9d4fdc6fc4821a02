"""Choosing actions from a table."""

import numpy as np

from service.learning.core import (
    BLEND,
    MASK_BITS,
    PER_EPISODE,
    PER_UPDATE,
    PER_VISIT,
    VOTE,
    Core,
    Rate,
    Table,
)
from service.learning.features import Firing
from service.learning.jit import Floats, inner, unsigned
from service.learning.rng import uniform

EXPLOIT = -1  # as a key: no exploring, and ties go to the first action
EVIDENCE = 3.0  # visits that an action needs before it may overrule an expert


@inner
def rate_after(rate: Rate, count: float) -> float:
    left = rate.start - rate.end
    if rate.decay < 1:
        left *= rate.decay**count
    if rate.scale > 0:
        left *= rate.scale / (rate.offset + count)
    return rate.end + left


@inner
def rate_now(core: Core, rate: Rate) -> float:
    """A rate that is not counted in visits."""
    tally = core.tallies[0]
    if rate.per == PER_UPDATE:
        return rate_after(rate, float(tally["updates"]))
    return rate_after(rate, float(tally["episodes"]) if rate.per == PER_EPISODE else 0.0)


@inner
def epsilon_in(core: Core, at: Firing) -> float:
    if core.method.epsilon.per != PER_VISIT:
        return rate_now(core, core.method.epsilon)
    visits = 0.0
    for action in range(core.table.q.shape[1]):
        visits += weighted(core.table.visits, at, action)
    return rate_after(core.method.epsilon, visits)


@inner
def weighted(cells: Floats, at: Firing, action: int) -> float:
    """Σ φ_j · cells[j, action]"""
    total = 0.0
    for k, row in enumerate(at.rows):
        total += at.weights[k] * cells[row, unsigned(action)]
    return total


@inner
def alone(at: Firing, k: int) -> Firing:
    """One of the rules that fire."""
    return Firing(at.rows[k : k + 1], at.weights[k : k + 1])


@inner
def is_allowed(forbidden: Floats, action: int) -> bool:
    return not (int(forbidden[unsigned(action // MASK_BITS)]) >> (action % MASK_BITS)) & 1


@inner
def rank(table: Table, at: Firing, forbidden: Floats, scores: Floats) -> float:
    """Score each candidate with Q(x, a) and the others with −∞. Gives the highest score.

    With `tried_only`, an untried action is a candidate only if no allowed one was tried.
    """
    any_tried = False
    if table.tried_only:
        for action in range(len(scores)):
            any_tried |= is_allowed(forbidden, action) and weighted(table.visits, at, action) > 0
    best = -np.inf
    for action in range(len(scores)):
        scores[action] = -np.inf
        if is_allowed(forbidden, action) and (
            not any_tried or weighted(table.visits, at, action) > 0
        ):
            scores[action] = weighted(table.q, at, action)
            best = max(best, scores[action])
    return best


@inner
def heed_advice(table: Table, at: Firing, forbidden: Floats, scores: Floats, best: float) -> float:
    """Keep to the expert's action until it and a better one have both been tried enough.

    A value above the ceiling is what is left of a hopeful start, and proves nothing.
    Rules out the other candidates in `scores`, and gives the highest score left.
    """
    advised, strength = -1, 0.0
    for action in range(len(scores)):
        vote = 0.0
        for k, row in enumerate(at.rows):
            vote += at.weights[k] if table.advice[row] == action else 0.0
        if vote > strength and is_allowed(forbidden, action):
            advised, strength = action, vote
    if advised < 0:
        return best

    best = own = scores[advised] = weighted(table.q, at, advised)
    judged = weighted(table.visits, at, advised) >= EVIDENCE * strength
    for action in range(len(scores)):
        proven = judged and weighted(table.visits, at, action) >= EVIDENCE * strength
        if action != advised and not (proven and own < scores[action] <= table.ceiling[0]):
            scores[action] = -np.inf
        best = max(best, scores[action])
    return best


@inner
def epsilon_greedy(
    table: Table, at: Firing, forbidden: Floats, epsilon: float, key: int, draw: int, scores: Floats
) -> tuple[int, float]:
    """An action, and the probability that it had. Uses `draw` and the next."""
    best = rank(table, at, forbidden, scores)
    if len(table.advice):
        best = heed_advice(table, at, forbidden, scores, best)
    allowed = ties = 0
    for action in range(len(scores)):
        allowed += is_allowed(forbidden, action)
        ties += scores[action] == best
    exploring, skip = False, 0
    if key == EXPLOIT:
        epsilon, ties = 0.0, 1
    else:
        exploring = uniform(key, draw) < epsilon
        skip = int(uniform(key, draw + 1) * (allowed if exploring else ties))
    action = 0
    for action in range(len(scores)):
        skip -= is_allowed(forbidden, action) if exploring else scores[action] == best
        if skip < 0:
            break
    return action, epsilon / allowed + ((1 - epsilon) / ties if scores[action] == best else 0.0)


@inner
def choose(
    table: Table,
    at: Firing,
    forbidden: Floats,
    epsilon: float,
    key: int,
    picks: Floats,
    scores: Floats,
) -> tuple[float, float]:
    """The action's index (for `blend`, its amount), and its probability.

    With `vote` the rules choose as one; a plain table is the case of one rule. Otherwise each
    picks for itself, into `picks`.
    """
    voting = table.inference == VOTE
    chosen = probability = blend = 0.0
    least, most = np.inf, -np.inf
    strongest = 0
    for k in range(len(picks)):
        picks[k] = 0
    for k in range(1 if voting else len(at.rows)):
        voters = at if voting else alone(at, k)
        pick, odds = epsilon_greedy(table, voters, forbidden, epsilon, key, 2 * k, scores)
        if k == 0 or at.weights[k] > at.weights[strongest]:
            strongest, chosen, probability = k, float(pick), odds
        if not voting:
            picks[k] = pick
        if table.inference == BLEND:
            blend += at.weights[k] * table.amounts[pick]
            least, most = min(least, table.amounts[pick]), max(most, table.amounts[pick])
    if table.inference == BLEND:
        return min(max(blend, least), most), np.nan  # Rounding must not carry it past the picks.
    return chosen, probability
