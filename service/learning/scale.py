"""What the rewards seen so far say about the size of values, whatever their sign and scale."""

import sys

from service.learning.core import REWARD, TERMINATED, Core
from service.learning.jit import Floats, inner
from service.learning.update import note_change

LARGEST = sys.float_info.max


@inner
def note_reward(core: Core, line: Floats) -> None:
    """Widen the range seen: one for rewards that end an episode, and one for the others."""
    tally, seen = core.tallies[0], core.rewards[int(line[TERMINATED] != 0)]
    guessing = tally["guesses"] > 0
    tally["guesses"] -= guessing
    if seen[0] <= line[REWARD] <= seen[1]:
        return
    seen[0], seen[1] = min(seen[0], line[REWARD]), max(seen[1], line[REWARD])

    horizon = 1 / max(1 - core.method.gamma, 1e-3)
    low, high = (
        min(core.rewards[0, 0], core.rewards[1, 0]),
        max(core.rewards[0, 1], core.rewards[1, 1]),
    )
    core.table.ceiling[0] = min(max(high, high * horizon) + (high - low), LARGEST)
    if guessing:
        start_again(core, typical_value(core.rewards, horizon))


@inner
def typical_value(rewards: Floats, horizon: float) -> float:
    """The worth of a middling reward received for ever."""
    low, high = rewards[0, 0], rewards[0, 1]
    if low > high:  # Every episode so far ended at its first step.
        return (
            float(rewards[1, 0] / 2 + rewards[1, 1] / 2) if rewards[1, 0] < rewards[1, 1] else 0.0
        )
    if low == high < 0:  # A fixed cost means "finish soon", and the search for the end needs hope.
        return float(0.8 * high * horizon)
    return float((low / 2 + high / 2) * horizon)


@inner
def start_again(core: Core, value: float) -> None:
    """From a new initial value. Replay then learns the first transitions again."""
    if value != core.tallies[0]["initial_value"]:
        core.tallies[0]["initial_value"] = value
        for row in range(len(core.table.q)):
            for action in range(len(core.scores)):
                core.table.q[row, action] = value
                if core.table.visits[row, action] > 0:
                    note_change(core, row, action)
