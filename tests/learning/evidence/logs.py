"""Small logs, and reading a fit as the service does."""

import numpy as np

from service.learning.features import FeatureMap
from service.learning.features.grid import FUZZY
from service.learning.transitions import Transitions

END = None


def log_of(*rows, **columns):
    """Each row is a state, an action, a reward, a next state or END, and how often it happened."""
    rows = [row[:4] for row in rows for _ in range(row[4] if len(row) > 4 else 1)]
    state, action, reward, reached = zip(*rows, strict=True)
    return transitions(
        np.array(state, np.int32),
        action,
        reward,
        np.array([s if n is END else n for s, n in zip(state, reached, strict=True)], np.int32),
        np.array([n is END for n in reached]),
        **columns,
    )


def transitions(state, action, reward, next_state=None, terminated=None, **columns):
    """With no next states, each row is a whole episode."""
    action, never = np.array(action, np.int16), np.zeros(len(state), np.bool_)
    if next_state is None:
        next_state, terminated = state, ~never
    reward = np.array(reward, np.float64)
    ended = never if terminated is None else terminated
    return Transitions(state, action, reward, next_state, action, ended, never, **columns)


def recommended(cells, states, actions):
    """Each state's action, or -1."""
    scores = np.full((states, actions), -np.inf)
    scores[cells.state, cells.action] = cells.value - cells.penalty
    return np.where(np.isfinite(scores).any(axis=1), scores.argmax(axis=1), -1)


def triangles(count):
    """Even fuzzy sets on one input from 0 to 1."""
    feet = np.clip(np.arange(-1, count + 1) / (count - 1), 0, 1)
    corners = np.column_stack([feet[:-2], feet[1:-1], feet[1:-1], feet[2:]])
    return FeatureMap(FUZZY, [(0.0, 1.0)], [corners])


def assert_same_bits(one, other):
    for a, b in zip(one, other, strict=True):
        np.testing.assert_array_equal(a, b)
