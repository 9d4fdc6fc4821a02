"""Batch TD: the values at which the logged transitions' TD errors add up to 0 in every cell.

For a table those are the exact values of the MDP that is counted from the log (Sutton and Barto,
section 6.3). An action that was never logged in a state is no part of that MDP.
"""

import numpy as np

from service.learning.checkpoint import Cells
from service.learning.jit import Floats, Ints
from service.learning.planning.mdp import Mdp
from service.learning.planning.solver import solve
from service.learning.transitions import Transitions


def fit_table(transitions: Transitions, states: int, actions: int, gamma: float) -> Cells:
    """States are row numbers. The order of the transitions changes no bit of the result."""
    cell = transitions.state.astype(np.int64) * actions + transitions.action
    visits = np.bincount(cell, minlength=states * actions)
    reward = _sums(cell, transitions.reward, len(visits)) / np.maximum(visits, 1)

    end = states  # as a next state
    outcome = cell * (end + 1) + np.where(transitions.terminated, end, transitions.next_state)
    outcome, count = np.unique(outcome, return_counts=True)
    cell, next_state = np.divmod(outcome, end + 1)
    mdp = Mdp.of(
        np.zeros(states),
        actions,
        state=cell // actions,
        action=cell % actions,
        probability=count / visits[cell],
        next_state=next_state % end,
        reward=reward[cell],
        terminated=next_state == end,
    )
    state, action = np.nonzero(mdp.allowed)
    values = solve(mdp, gamma).action_values[mdp.allowed]
    return Cells(state, action, values, visits[visits > 0].astype(np.float64))


def _sums(group: Ints, values: Floats, groups: int) -> Floats:
    """Each group's sum, whatever the order.

    The values are cut into slices of so few bits that adding the slices up never rounds.
    """
    largest = np.zeros(groups)
    np.maximum.at(largest, group, np.abs(values))
    exponent = np.frexp(largest)[1]
    rest, total = np.ldexp(values, -exponent[group]), np.zeros(groups)
    for bits in 26, 52, 78:
        piece = np.rint(rest * 2.0**bits) / 2.0**bits
        total += np.bincount(group, piece, groups)
        rest -= piece
    return np.ldexp(total, exponent)
