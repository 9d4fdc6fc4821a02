"""The table that a fit of logs gives an agent."""

from collections.abc import Sequence

import numpy as np

from service.errors import Invalid, quoted
from service.learning.core import VOTE
from service.learning.features import BINS, FUZZY, LABELS
from service.learning.fit import fit_table
from service.learning.fuzzy_fit import fit_rules
from service.learning.image import Cells, Image
from service.learning.log import Log, Steps, pool
from service.learning.solver import Unsolvable
from service.training.tables import Target


def fit(target: Target, logs: Sequence[Log], warnings: list[str]) -> Image:
    """Adds to `warnings`."""
    blueprint, space = target.blueprint, target.blueprint.space
    if not any(log.size for log in logs):
        return target.image(target.first_states, Cells(), updates=0)
    labels, steps = pool(logs, target.first_states)
    blueprint.check_room(len(labels))

    def named(row: int) -> str:
        return quoted(labels[row] if space.kind == LABELS else space.labels([row])[0])

    gamma, actions = blueprint.method.gamma, blueprint.columns
    try:
        if space.kind == FUZZY:
            cells, blurred = fit_rules(steps, space, actions, gamma, blueprint.inference == VOTE)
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

    image = target.image(labels, cells, updates=len(steps.reward))
    image.tried_only = True
    image.progress["episodes"] = int((steps.terminated | steps.truncated).sum())
    if space.names:
        beyond = (steps.state < space.grid.low) | (steps.state > space.grid.high)
        image.progress["out_of_range"] = beyond.sum(axis=0).tolist()
    return image


def _in_bins(target: Target, steps: Steps) -> Steps:
    here, there = (
        target.blueprint.space.fire(points)[0] for points in (steps.state, steps.next_state)
    )
    return steps._replace(state=here[:, 0], next_state=there[:, 0])
