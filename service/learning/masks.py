"""Action masks, as a bit for each forbidden action.

The bits past the last action are set too, and there is always at least one. So a mask that was
given can be told from none, whose bits are all clear or absent.
"""

import numpy as np
from numpy.typing import NDArray

from service.learning.jit import Bools, inner, unsigned

Masks = NDArray[np.uint8]


def mask_bytes(actions: int) -> int:
    return actions // 8 + 1


def pack(allowed: Bools) -> Masks:
    """The masks of one or more lines of flags, each with a flag for every action."""
    actions = allowed.shape[-1]
    forbidden = np.ones((*allowed.shape[:-1], actions + 1), np.bool_)
    forbidden[..., :actions] = ~allowed
    masks = np.packbits(forbidden, axis=-1, bitorder="little")
    masks[..., -1] |= (0xFF << actions % 8) & 0xFF
    return masks


def unpack(masks: Masks, actions: int) -> Bools:
    """For each mask, whether each action is allowed."""
    return np.asarray(np.unpackbits(masks, axis=-1, count=actions, bitorder="little") == 0)


def is_given(masks: Masks) -> Bools:
    return np.asarray(masks.any(axis=-1))


def widened(masks: Masks, width: int) -> Masks:
    """For an agent that has gained actions since. A mask that was given forbids the new ones."""
    if masks.shape[-1] == width:
        return masks
    wider = np.zeros((*masks.shape[:-1], width), np.uint8)
    wider[is_given(masks)] = 0xFF
    wider[..., : masks.shape[-1]] = masks
    return wider


@inner
def is_allowed(forbidden: Masks, action: int) -> bool:
    return len(forbidden) == 0 or not (forbidden[unsigned(action >> 3)] >> (action & 7)) & 1
