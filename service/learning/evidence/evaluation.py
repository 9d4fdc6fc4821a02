"""A policy's value from a log in which each transition is weighted by its importance.

The weighted transitions make a Markov chain over the table's rows, or the equations of LSTD over
the rules. Its values give the estimate, and its occupancies say how much each transition's TD error
moves that estimate.
"""

from typing import NamedTuple

import numpy as np

from service.learning.evidence.log import Log
from service.learning.jit import Bools, Floats
from service.learning.planning.linear import Sparse, chain_values
from service.learning.planning.pairs import distances
from service.learning.planning.rule_equations import pulled, solved

FALLBACK = 1e-9  # every transition's least importance: where none counts, the logger acts
TOLERANCE = 1e-11
PULL = 3.0  # transitions; a rule with fewer is mostly averaged
GROWTH = 8  # a least-squares solution that is so many times the averaged one has diverged


class ChainValues(NamedTuple):
    value: float
    values: Floats  # of the rows
    occupancy: Floats  # their expected discounted visits
    unknown: Bools  # the rows that have no value of their own
    leverage: Floats  # for each transition: what one repeat adds to the value, for a TD error of 1
    td_error: Floats
    start_influence: Floats  # for each first transition: what one repeat adds by where it begins


def evaluate_logged(log: Log) -> ChainValues:
    return _evaluate(log, np.ones(len(log.weight)))


def evaluate_policy(log: Log, importance: Floats) -> ChainValues:
    """`importance` is the policy's probability of each logged action, over the logger's.

    It need not average 1 in a row. Dividing by the average would bias a row with few visits, so a
    table makes up the difference with the logged mix, as a doubly robust estimate does. Where that
    takes a negative weight, it is a correction after the solve.
    """
    if log.fuzzy:
        return _evaluate(log, importance + FALLBACK)
    excess = log.mean(importance) - 1
    found = _evaluate(log, importance + np.maximum(-excess, 0)[log.place])
    excess = np.where(found.unknown, 0, np.maximum(excess, 0))
    taken_back = (excess * found.occupancy / np.maximum(log.visits, 1e-300))[log.place]
    return found._replace(
        value=found.value - float(log.weight * taken_back @ found.td_error),
        leverage=found.leverage * (1 + excess[log.place]) - taken_back,
    )


def _evaluate(log: Log, importance: Floats) -> ChainValues:
    steps = log.transitions
    mass = np.maximum(log.total(importance), 1e-300)
    moves = log.gamma * log.averaged(log.there, importance, mass)
    reward = log.total(importance * steps.reward) / mass
    unknown = log.visits == 0
    if log.gamma == 1:  # Nor has a row from which no episode ends.
        negligible = 1e3 * FALLBACK
        ends = unknown | (log.total(importance * steps.terminated) > negligible * mass)
        unknown |= np.isinf(distances(moves > negligible, ends))

    known = np.flatnonzero(~unknown)
    onward, overlap = moves[known], None
    chain = onward[:, known]
    if log.fuzzy:
        support = np.minimum(mass, log.visits)[known]
        overlap = pulled(
            log.averaged(log.here, importance, mass)[known][:, known].tocoo(), support, PULL
        )
    earned, strayed = (_solve(overlap, chain, part) for part in (reward[known], onward @ unknown))
    stand_in = _stand_in(log.visits[known], earned, strayed)
    values, occupancy = np.full(log.rows, stand_in), np.zeros(log.rows)
    values[known] = earned + stand_in * strayed
    backward = None if overlap is None else overlap.T.tocsr()
    occupancy[known] = _solve(backward, chain.T.tocsr(), log.start[known])
    leverage = importance * (log.here @ (occupancy / mass))
    occupancy[unknown] = (log.start + occupancy[known] @ onward)[unknown]

    value = float(log.start @ values)
    td_error = steps.reward + log.there @ (log.gamma * values) - log.here @ values
    start_influence = (log.beginnings @ values - value) / log.begun
    return ChainValues(value, values, occupancy, unknown, leverage, td_error, start_influence)


def _stand_in(visits: Floats, earned: Floats, strayed: Floats) -> float:
    """An unknown row is worth what the average one is, but never more than 0."""
    known = visits @ (1 - strayed)
    return min(float(visits @ earned / known), 0.0) if known > 1e-6 * visits.sum() else 0.0


@np.errstate(all="ignore")
def _solve(overlap: Sparse | None, chain: Sparse, right: Floats) -> Floats:
    """Solve overlap @ x = right + chain @ x; with no overlap if there is none, or it diverges."""
    averaged = chain_values(chain, right, np.zeros_like(right), TOLERANCE)
    if overlap is None or not right.any():
        return averaged
    sharp = solved(overlap - chain, right, averaged)
    return sharp if np.abs(sharp).max() <= GROWTH * np.abs(averaged).max() else averaged
