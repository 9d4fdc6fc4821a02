"""All that happens when one new transition is learned."""

import numpy as np

from service.learning.core import ERROR_BUCKETS, STATE, TERMINATED, TRUNCATED, Core
from service.learning.credit import fade, replay, update_along_trace
from service.learning.features import fire
from service.learning.jit import Floats, inner
from service.learning.policy import rate_now
from service.learning.scale import note_reward
from service.learning.update import credited, estimate, sample_of, td_target, update


@inner
def learn(core: Core, line: Floats) -> float:
    """Gives δ, which is not finite if the table overflowed."""
    method = core.method
    here = fire(core.grid, line[STATE:], core.here)
    sample = sample_of(line, here, fire(core.grid, line[core.layout.next_state :], core.there))
    note_reward(core, line)
    for k, row in enumerate(here.rows):
        core.table.visits[row, credited(core, sample, k)] += here.weights[k]

    alpha = rate_now(core, method.alpha)
    error = td_target(core, sample) - estimate(core, sample)
    follows = method.trace_decay > 0 and follows_on(core, line)
    if method.replay > 0:
        check = replay(core, sample, follows, alpha)
    elif method.trace_decay > 0:
        check = update_along_trace(core, sample, follows, alpha, error)
    else:
        check = update(core, sample, alpha, error)

    if method.trace_decay > 0:
        move_on(core, line)
    count(core, line, error)
    return error if check == 0 else np.nan


@inner
def follows_on(core: Core, line: Floats) -> bool:
    """Whether a transition starts where the episode at hand stands."""
    follows = core.tallies[0]["open"] != 0
    for i, number in enumerate(core.trace.state):
        follows &= line[STATE + i] == number
    return bool(follows)


@inner
def move_on(core: Core, line: Floats) -> None:
    trace, tally = core.trace, core.tallies[0]
    tally["open"] = not (line[TERMINATED] or line[TRUNCATED])
    if not tally["open"]:
        fade(core, 0.0)
    for i in range(len(trace.state)):
        trace.state[i] = line[core.layout.next_state + i]
    for i in range(len(trace.forbidden)):
        trace.forbidden[i] = line[core.layout.forbidden + i]


@inner
def count(core: Core, line: Floats, error: float) -> None:
    """Keep the tallies. When the buckets of |δ| are full, pairs of them merge."""
    tally, errors, grid = core.tallies[0], core.errors, core.grid
    if tally["updates"] == ERROR_BUCKETS << tally["merges"]:
        for i in range(ERROR_BUCKETS):
            errors[i] = errors[2 * i] / 2 + errors[2 * i + 1] / 2 if 2 * i < ERROR_BUCKETS else 0.0
        tally["merges"] += 1
    bucket = tally["updates"] >> tally["merges"]
    before = tally["updates"] - (bucket << tally["merges"])
    errors[bucket] += (abs(error) - errors[bucket]) / (before + 1)

    tally["updates"] += 1
    tally["episodes"] += bool(line[TERMINATED] or line[TRUNCATED])
    for i in range(len(grid.low)):
        core.out_of_range[i] += not grid.low[i] <= line[STATE + i] <= grid.high[i]
