"""What the rewards seen so far say about the size of values, whatever their sign and scale."""

import sys

from service.learning.jit import Floats, inner
from service.learning.state import LearnerState, mark_changed

LARGEST = sys.float_info.max
WARM_UP = 100  # transitions that decide an "auto" initial value


@inner
def note_reward(learner: LearnerState, reward: float, terminated: bool) -> None:
    counters, seen = learner.counters[0], learner.reward_range[int(terminated)]
    is_new = not seen[0] <= reward <= seen[1]
    seen[0], seen[1] = min(seen[0], reward), max(seen[1], reward)

    # The ceiling never falls. What was learned under another γ stays believable, and so does all of
    # a fitted or loaded table, which comes with no ceiling.
    ceiling, bound = learner.policy.advice.ceiling, _highest_value(learner)
    ceiling[0] = max(ceiling[0], bound) if counters["updates"] else bound

    if counters["warm_up_left"] > 0:
        counters["warm_up_left"] -= 1
        if is_new:
            _start_again(learner, _typical_value(learner.reward_range, _horizon(learner)))


@inner
def _horizon(learner: LearnerState) -> float:
    return 1 / max(1 - learner.settings.gamma, 1e-3)


@inner
def _highest_value(learner: LearnerState) -> float:
    """That the rewards seen could explain, with their spread as a margin."""
    seen = learner.reward_range
    low, high = min(seen[0, 0], seen[1, 0]), max(seen[0, 1], seen[1, 1])
    return float(min(max(high, high * _horizon(learner)) + (high - low), LARGEST))


@inner
def _typical_value(seen: Floats, horizon: float) -> float:
    """The worth of a middling reward received for ever."""
    low, high = seen[0, 0], seen[0, 1]
    if low > high:  # Every episode so far ended at its first step.
        low, high = seen[1, 0], seen[1, 1]
        return float(low / 2 + high / 2) if low < high else 0.0
    if low == high < 0:  # A fixed cost means "finish soon", and finding the end takes optimism.
        return float(0.8 * high * horizon)
    return float((low / 2 + high / 2) * horizon)


@inner
def _start_again(learner: LearnerState, initial_value: float) -> None:
    """Replay then learns the first transitions again."""
    if initial_value == learner.counters[0]["initial_value"]:
        return
    learner.counters[0]["initial_value"] = initial_value
    arrays = learner.arrays
    for row in range(arrays.shape[1]):
        for action in range(arrays.shape[2]):
            for i in range(len(arrays)):
                if learner.holds_values[i]:
                    arrays[i, row, action] = initial_value
            if learner.policy.table.visits[row, action] > 0:
                mark_changed(learner.changes, row, action)
