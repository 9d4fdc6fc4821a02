"""Setting and reading the table of an agent in this process."""

import numpy as np

from service.schemas.labels import label
from tests.in_process import new_agent

# x = 0.25 is 0.75 low and 0.25 high; x = 0.5 is half of each.
LOW_AND_HIGH = [{"name": "x", "low": 0, "high": 1, "sets": 2}]


def agent_with(q, **options):
    """With α = 0.5, γ = 0.9 and no traces or replay. `q` has a row for each label, bin or rule."""
    plain = {"alpha": 0.5, "gamma": 0.9, "trace_decay": 0, "replay": 0, "initial_value": 0}
    agent = new_agent(**plain | options)
    for name, values in q.items():
        row = _row(agent, name)
        agent.learner.table.q[row] = values
    return agent


def _row(agent, name):
    return agent.row_of(label(name)) if agent.spec.space.is_labelled else name


def cells_of(agent, name):
    row = _row(agent, name)
    return agent.learner.table.q[row].tolist()


def action_values(agent, state):
    if agent.spec.space.is_labelled:
        return cells_of(agent, state)
    rows, weights = agent.spec.space.features.fire(np.array([state], np.float64))
    return (weights[0] @ agent.learner.table.q[rows[0]]).tolist()
