"""Q-learning on Taxi as a plain compiled loop, with no server, no database and no history."""

import time

import gymnasium
import numba
import numpy as np
from numpy.typing import NDArray

ALPHA, EPSILON, GAMMA = 0.5, 0.2, 0.99
MAX_STEPS = 200


@numba.njit
def q_learning(
    starts: NDArray[np.int64],
    next_states: NDArray[np.int64],
    rewards: NDArray[np.float64],
    terminal: NDArray[np.bool_],
    episodes: int,
) -> tuple[NDArray[np.float64], int]:
    """The learned table, and the steps taken."""
    np.random.seed(0)
    q = np.zeros(rewards.shape)
    steps = 0
    for _ in range(episodes):
        state = starts[np.random.randint(len(starts))]
        for _ in range(MAX_STEPS):
            if np.random.random() < EPSILON:
                action = np.random.randint(q.shape[1])
            else:
                action = _best_action(q, state)
            next_state, ended = next_states[state, action], terminal[state, action]
            target = rewards[state, action]
            if not ended:
                target += GAMMA * q[next_state, _best_action(q, next_state)]
            q[state, action] += ALPHA * (target - q[state, action])
            steps += 1
            if ended:
                break
            state = next_state
    return q, steps


@numba.njit(inline="always")
def _best_action(q: NDArray[np.float64], state: int) -> int:
    best = 0
    for action in range(1, q.shape[1]):
        if q[state, action] > q[state, best]:
            best = action
    return best


def steps_per_second(episodes: int) -> float:
    taxi = gymnasium.make("Taxi-v4").unwrapped
    # Taxi is deterministic: each action has one (probability, next state, reward, terminated).
    outcomes = np.array([[table[0] for table in row.values()] for row in taxi.P.values()])
    starts = np.flatnonzero(taxi.initial_state_distrib)
    model = (
        starts,
        outcomes[..., 1].astype(np.int64),
        outcomes[..., 2].copy(),
        outcomes[..., 3].astype(np.bool_),
    )
    q_learning(*model, 1)  # Compiling is not timed.
    began = time.perf_counter()
    q, steps = q_learning(*model, episodes)
    seconds = time.perf_counter() - began
    if q[starts].max(axis=1).mean() < 6:  # The optimum is 6.33.
        raise RuntimeError("the plain loop did not learn Taxi")
    return steps / seconds
