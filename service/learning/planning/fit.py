"""Batch TD: the values at which the logged transitions' TD errors add up to 0 in every cell.

For a table those are the exact values of the MDP that is counted from the log (Sutton and Barto,
section 6.3).
"""

import numpy as np

from service.learning.checkpoint import Cells
from service.learning.planning.counts import Tally
from service.learning.planning.solver import solve
from service.learning.transitions import Transitions


def fit_table(transitions: Transitions, states: int, actions: int, gamma: float) -> Cells:
    """States are row numbers. The order of the transitions changes no bit of the result."""
    tally = Tally(transitions, states, actions)
    counts = tally.means()
    with tally.restricted.naming_origins(states):
        solution = solve(counts.copied_to(tally.restricted).mdp(), gamma)
    state, action = np.divmod(counts.cell, actions)
    return Cells(state, action, solution.action_values[state, action], counts.visits)
