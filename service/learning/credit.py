"""Carrying a TD error further back: along an eligibility trace, or by replay.

Sutton and Barto, chapter 12. Both give 0, or NaN if a cell overflowed.
"""

import numpy as np

from service.learning import rng
from service.learning.core import MAXIMUM, PREVIOUS, REWARD, STATE, TERMINATED, TRACE_CELLS, Core
from service.learning.features import Firing, fire
from service.learning.jit import inner, unsigned
from service.learning.update import (
    Sample,
    best_value,
    credited,
    estimate,
    next_value,
    nudge,
    sample_of,
    update,
)

SWEEP = 16  # transitions in one backward sweep of replay


@inner
def update_along_trace(
    core: Core, sample: Sample, follows: bool, alpha: float, error: float
) -> float:
    """TD(λ), SARSA(λ) and Watkins's Q(λ), with each cell's trace capped at 1."""
    trace, tally, actions = core.trace, core.tallies[0], len(core.scores)
    if follows and core.method.target == MAXIMUM:  # A greedy target's trace ends at exploring.
        follows = estimate(core, sample) >= best_value(core, sample.here, trace.forbidden)
    fade(core, core.method.gamma * core.method.trace_decay if follows else 0.0)
    for k, row in enumerate(sample.here.rows):
        cell = int(row) * actions + np.int64(credited(core, sample, k))
        if trace.strength[cell] == 0 and sample.here.weights[k] > 0:
            trace.cells[tally["traced"]] = cell
            tally["traced"] += 1
        trace.strength[cell] = min(trace.strength[cell] + sample.here.weights[k], 1.0)

    check = 0.0
    for cell in trace.cells[: tally["traced"]]:
        row, action = unsigned(cell) // unsigned(actions), unsigned(cell) % unsigned(actions)
        check += nudge(core, row, action, alpha, error * trace.strength[cell])
    return check


@inner
def fade(core: Core, factor: float) -> None:
    """Weaken the trace. Drop the cells that grow too faint, and the oldest past the limit."""
    trace, tally = core.trace, core.tallies[0]
    kept = 0
    for i in range(tally["traced"]):
        cell = trace.cells[i]
        trace.strength[cell] *= factor
        if trace.strength[cell] < core.method.trace_floor or i < tally["traced"] - TRACE_CELLS:
            trace.strength[cell] = 0.0
        else:
            trace.cells[kept] = cell
            kept += 1
    tally["traced"] = kept


@inner
def replay(core: Core, sample: Sample, follows: bool, alpha: float) -> float:
    """Remember a transition, and learn it and `replay` older ones in backward sweeps.

    The first sweep starts from the new transition and the others at random. Within an episode a
    sweep carries the λ-return, as in Peng's Q(λ), so a reward travels back many steps at once.
    """
    method, tally = core.method, core.tallies[0]
    newest = remember(core, sample, tally["last"] if follows else -1)
    oldest = max(newest + 1 - len(core.memory.lines), 0)
    key = rng.key_of(method.seed, rng.REPLAY, tally["updates"])
    number, left, linked = newest, SWEEP, False
    target = check = 0.0
    for draw in range(1 + method.replay):
        if left == 0 or number < oldest:
            number = oldest + int(rng.uniform(key, draw) * (newest + 1 - oldest))
            left, linked = SWEEP, False
        past = recall(core, number)
        ahead = 0.0 if past.line[TERMINATED] else next_value(core, past)
        if linked:
            ahead += method.trace_decay * (target - ahead)
        target = past.line[REWARD] + method.gamma * ahead
        check += update(core, past, alpha, target - estimate(core, past))
        previous = int(past.line[PREVIOUS])
        linked = 0 <= previous < number
        number, left = previous if linked else number - 1, left - 1
    return check


@inner
def remember(core: Core, sample: Sample, previous: int) -> int:
    """Gives the transition's number. `previous` is that of the one before it in its episode."""
    memory, tally = core.memory, core.tallies[0]
    number: int = tally["remembered"]
    slot = number % len(memory.lines)
    for i in range(memory.lines.shape[1]):
        memory.lines[slot, i] = sample.line[i] if i < len(sample.line) else 0.0
    memory.lines[slot, PREVIOUS] = previous
    for i, firing in enumerate((sample.here, sample.there)):
        memory.fired[slot, i] = len(firing.rows)
        for k, row in enumerate(firing.rows):
            memory.rows[slot, i, k], memory.weights[slot, i, k] = row, firing.weights[k]
    tally["remembered"], tally["last"] = number + 1, number
    return number


@inner
def recall(core: Core, number: int) -> Sample:
    """After a load, the rows that a transition touches are worked out when first needed."""
    memory = core.memory
    slot = unsigned(number) % unsigned(len(memory.lines))
    line, rows, weights, fired = (
        memory.lines[slot],
        memory.rows[slot],
        memory.weights[slot],
        memory.fired[slot],
    )
    if fired[0] == 0:
        for i in range(2):
            state = line[core.layout.next_state if i else STATE :]
            fired[i] = len(fire(core.grid, state, Firing(rows[i], weights[i])).rows)
    here = Firing(rows[0, : fired[0]], weights[0, : fired[0]])
    return sample_of(line, here, Firing(rows[1, : fired[1]], weights[1, : fired[1]]))
