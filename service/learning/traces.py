"""Eligibility traces, with each cell's capped at 1. Sutton and Barto, chapter 12."""

from service.learning.features.grid import FUZZY
from service.learning.jit import Floats, inner, unsigned
from service.learning.state import LearnerState, Trace
from service.learning.table import CellWeights
from service.learning.transition_arrays import TransitionArrays

TRACE_CELLS = 4_096  # Past so many, the oldest are dropped.
FAINTEST, FAINTEST_FUZZY = 1e-12, 1e-6  # A weaker trace is dropped.


@inner
def continues_episode(trace: Trace, state: Floats) -> bool:
    """Whether a transition from this state starts where the episode at hand stands."""
    continues = trace.status[0]["is_open"] != 0
    for i in range(len(state)):
        continues &= state[i] == trace.state[i]
    return bool(continues)


@inner
def decay_traces(learner: LearnerState, factor: float) -> None:
    """z ← factor · z"""
    trace, status = learner.trace, learner.trace.status[0]
    rows, actions, weights = trace.eligible
    faintest = FAINTEST_FUZZY if learner.grid.kind == FUZZY else FAINTEST
    kept = 0
    for k in range(status["length"]):
        row, action, weight = rows[k], unsigned(actions[k]), weights[k] * factor
        if weight < faintest or k < status["length"] - TRACE_CELLS:
            trace.position[row, action] = 0
        else:
            rows[kept], actions[kept], weights[kept] = row, action, weight
            kept += 1
            trace.position[row, action] = kept
    status["length"] = kept


@inner
def add_to_traces(trace: Trace, taken: CellWeights) -> CellWeights:
    """z ← min(z + φ, 1). Gives z."""
    status = trace.status[0]
    rows, actions, weights = trace.eligible
    for k, row in enumerate(taken.rows):
        action = unsigned(taken.actions[k])
        if taken.weights[k] == 0:
            continue
        if trace.position[row, action] == 0:
            end = status["length"]
            rows[end], actions[end], weights[end] = row, action, 0.0
            status["length"] = trace.position[row, action] = end + 1
        place = trace.position[row, action] - 1
        weights[place] = min(weights[place] + taken.weights[k], 1.0)
    length = status["length"]
    return CellWeights(rows[:length], actions[:length], weights[:length])


@inner
def move_on(learner: LearnerState, transitions: TransitionArrays, i: int) -> None:
    """Note where a transition has left its episode, or that it has ended it."""
    trace = learner.trace
    has_ended = transitions.terminated[i] or transitions.truncated[i]
    trace.status[0]["is_open"] = not has_ended
    if has_ended:
        decay_traces(learner, 0.0)
    for k in range(len(trace.state)):
        trace.state[k] = transitions.next_state[i, k]
    forbidden = transitions.next_forbidden[i]
    for k in range(len(trace.forbidden)):
        trace.forbidden[k] = forbidden[k] if len(forbidden) else 0
