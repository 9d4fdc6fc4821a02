"""Transitions as compiled code sees them: in a batch, in the replay memory, or under way."""

from typing import NamedTuple, Self

import numpy as np

from service.learning.features.grid import Features
from service.learning.jit import ActionNumbers, Bools, Floats, inner
from service.learning.masks import Masks
from service.learning.table import CellWeights

NO_ACTION = -1


class TransitionArrays(NamedTuple):
    """The columns of `Transitions` that an update reads. An absent one has a width of 0."""

    state: Floats  # transitions × inputs; for a label, its row in the table
    action: ActionNumbers
    reward: Floats
    next_state: Floats
    next_action: ActionNumbers
    next_forbidden: Masks
    terminated: Bools
    truncated: Bools
    picks: ActionNumbers

    @classmethod
    def blank(cls, count: int, inputs: int, mask_bytes: int, picks: int) -> Self:
        return cls(
            state=np.zeros((count, inputs)),
            action=np.zeros(count, np.int16),
            reward=np.zeros(count),
            next_state=np.zeros((count, inputs)),
            next_action=np.zeros(count, np.int16),
            next_forbidden=np.zeros((count, mask_bytes), np.uint8),
            terminated=np.zeros(count, np.bool_),
            truncated=np.zeros(count, np.bool_),
            picks=np.full((count, picks), NO_ACTION, np.int16),
        )


@inner
def cells_taken(
    transitions: TransitionArrays, i: int, features: Features, out: ActionNumbers
) -> CellWeights:
    """The features of S and A."""
    actions = out[: len(features.rows)]
    write_actions(transitions, i, actions)
    return CellWeights(features.rows, actions, features.weights)


@inner
def write_actions(transitions: TransitionArrays, i: int, out: ActionNumbers) -> None:
    """Each row that fires answers for its own pick, or else for the transition's action."""
    has_picks = transitions.picks.shape[1] > 0 and transitions.picks[i, 0] != NO_ACTION
    for k in range(len(out)):
        out[k] = transitions.picks[i, k] if has_picks else transitions.action[i]


@inner
def copy_transition(source: TransitionArrays, i: int, target: TransitionArrays, j: int) -> None:
    target.action[j] = source.action[i]
    target.reward[j] = source.reward[i]
    target.next_action[j] = max(source.next_action[i], 0)  # It is read even where it is not needed.
    target.terminated[j] = source.terminated[i]
    target.truncated[j] = source.truncated[i]
    for k in range(target.state.shape[1]):
        target.state[j, k] = source.state[i, k]
        target.next_state[j, k] = source.next_state[i, k]
    has_mask, has_picks = source.next_forbidden.shape[1] > 0, source.picks.shape[1] > 0
    for k in range(target.next_forbidden.shape[1]):
        target.next_forbidden[j, k] = source.next_forbidden[i, k] if has_mask else 0
    for k in range(target.picks.shape[1]):
        target.picks[j, k] = source.picks[i, k] if has_picks else NO_ACTION
