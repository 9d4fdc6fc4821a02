"""The table that a fit of logs gives an agent."""

import itertools
from collections.abc import Sequence

import numpy as np

from service.agents.tables import SeenAgent
from service.errors import Invalid, TooLarge, quoted
from service.learning.checkpoint import Cells, Checkpoint
from service.learning.planning.fit import fit_table
from service.learning.planning.fuzzy_fit import TooManyTransitions, fit_rules
from service.learning.planning.solver import Unsolvable
from service.learning.transitions import Transitions, concatenate


def fit(target: SeenAgent, logs: Sequence[Transitions], warnings: list[str]) -> Checkpoint:
    """Adds to `warnings`."""
    spec, space = target.spec, target.spec.space
    if not any(len(log) for log in logs):
        return target.checkpoint(target.first_states, Cells(), updates=0)
    steps = _pooled(logs, target.first_states)
    labels = steps.labels
    spec.check_room(len(labels))

    def named(row: int) -> str:
        return quoted(labels[row] if space.is_labelled else space.labels([row])[0])

    gamma, actions = spec.config.gamma, spec.columns
    try:
        if space.is_fuzzy:
            cells, blurred = fit_rules(
                steps, space.features, actions, gamma, not spec.learner.picks
            )
            if blurred:
                warnings.append(
                    "the fit was smoothed to settle; more rows or fewer sets sharpen it"
                )
        else:
            by_row = steps if space.is_labelled else _in_bins(target, steps)
            cells = fit_table(by_row, len(labels) or space.features.rows, actions, gamma)
            dead_end = np.zeros(len(labels) or space.features.rows, np.bool_)
            dead_end[by_row.next_state] = True
            dead_end[cells.state] = False
            if dead_end.any():
                warnings.append(
                    f"{dead_end.sum():,} states, such as {named(int(dead_end.argmax()))}, "
                    "are reached but never left, and so count as 0"
                )
    except TooManyTransitions as error:
        detail = f"this rule base can be fitted to {error.most:,} transitions; import fewer"
        raise TooLarge(detail) from None
    except Unsolvable as error:
        mend = "PATCH the agent with a lower gamma, or say which rows end an episode"
        detail = f"{named(error.state)} {error.reason}; {mend}"
        raise Invalid(f"the logs have no finite solution: {detail}") from None

    checkpoint = target.checkpoint(labels, cells, updates=len(steps.reward))
    checkpoint.tried_only = True
    checkpoint.counters["episodes"] = int((steps.terminated | steps.truncated).sum())
    if space.names:
        beyond = (steps.state < space.features.grid.low) | (steps.state > space.features.grid.high)
        checkpoint.counters["out_of_range"] = beyond.sum(axis=0).tolist()
    return checkpoint


def _in_bins(target: SeenAgent, steps: Transitions) -> Transitions:
    here, there = (
        target.spec.space.features.fire(points)[0] for points in (steps.state, steps.next_state)
    )
    return steps.with_columns(state=here[:, 0], next_state=there[:, 0])


def _pooled(logs: Sequence[Transitions], first_states: list[str]) -> Transitions:
    """After the first states, the labels are sorted, so that their order is not the files'."""
    pooled = concatenate(logs)
    if not pooled.is_labelled:
        return pooled
    used = np.zeros(len(pooled.labels), np.bool_)
    used[pooled.state] = used[pooled.next_state] = True
    others = set(itertools.compress(pooled.labels, used.tolist())).difference(first_states)
    return pooled.relabelled([*first_states, *sorted(others)])
