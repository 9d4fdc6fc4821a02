"""The table that a fit of logs gives an agent."""

from collections.abc import Sequence

import numpy as np

from service.agents.tables import SeenAgent
from service.errors import Invalid, quoted
from service.learning.checkpoint import Cells, Checkpoint
from service.learning.core import VOTE
from service.learning.features import BINS, FUZZY, LABELS
from service.learning.fit import fit_table
from service.learning.fuzzy_fit import fit_rules
from service.learning.log import Log, Steps, pool
from service.learning.solver import Unsolvable


def fit(target: SeenAgent, logs: Sequence[Log], warnings: list[str]) -> Checkpoint:
    """Adds to `warnings`."""
    spec, space = target.spec, target.spec.space
    if not any(log.size for log in logs):
        return target.checkpoint(target.first_states, Cells(), updates=0)
    labels, steps = pool(logs, target.first_states)
    spec.check_room(len(labels))

    def named(row: int) -> str:
        return quoted(labels[row] if space.kind == LABELS else space.labels([row])[0])

    gamma, actions = spec.method.gamma, spec.columns
    try:
        if space.kind == FUZZY:
            cells, blurred = fit_rules(steps, space, actions, gamma, spec.inference == VOTE)
            if blurred:
                warnings.append(
                    "the fit was smoothed to settle; more rows or fewer sets sharpen it"
                )
        else:
            by_row = _in_bins(target, steps) if space.kind == BINS else steps
            cells = fit_table(by_row, len(labels) or space.rows, actions, gamma)
            dead_end = np.zeros(len(labels) or space.rows, np.bool_)
            dead_end[by_row.next_state] = True
            dead_end[cells.state] = False
            if dead_end.any():
                warnings.append(
                    f"{dead_end.sum():,} states, such as {named(int(dead_end.argmax()))}, "
                    "are reached but never left, and so count as 0"
                )
    except Unsolvable as error:
        mend = "PATCH the agent with a lower gamma, or say which rows end an episode"
        detail = f"{named(error.state)} {error.reason}; {mend}"
        raise Invalid(f"the logs have no finite solution: {detail}") from None

    checkpoint = target.checkpoint(labels, cells, updates=len(steps.reward))
    checkpoint.tried_only = True
    checkpoint.progress["episodes"] = int((steps.terminated | steps.truncated).sum())
    if space.names:
        beyond = (steps.state < space.grid.low) | (steps.state > space.grid.high)
        checkpoint.progress["out_of_range"] = beyond.sum(axis=0).tolist()
    return checkpoint


def _in_bins(target: SeenAgent, steps: Steps) -> Steps:
    here, there = (target.spec.space.fire(points)[0] for points in (steps.state, steps.next_state))
    return steps._replace(state=here[:, 0], next_state=there[:, 0])
