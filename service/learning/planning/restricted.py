"""Masks on next states.

A next state whose mask forbids an action that was logged there is a *restricted* state: a copy of
it with only the allowed actions. Restricted states are numbered after the others.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from service.learning.jit import Bools, Ints
from service.learning.masks import is_given, unpack
from service.learning.planning.solver import Unsolvable
from service.learning.transitions import Transitions


class TooManyMasks(Exception):
    """The next states have so many different masks that their copies would not fit in memory."""


class Restricted(NamedTuple):
    origin: Ints  # the state that each is a copy of
    allowed: Bools  # restricted states × actions

    @contextmanager
    def naming_origins(self, states: int) -> Iterator[None]:
        """An error about a restricted state names the state that it is a copy of."""
        try:
            yield
        except Unsolvable as error:
            if error.state < states:
                raise
            raise Unsolvable(int(self.origin[error.state - states]), error.reason) from None


def restrict(transitions: Transitions, states: int, actions: int) -> tuple[Restricted, Ints]:
    """The restricted states, and the transitions' next states in terms of them."""
    next_state = transitions.next_state.astype(np.int64)
    if transitions.next_forbidden is None:
        return Restricted(np.empty(0, np.int64), np.empty((0, actions), np.bool_)), next_state
    masks = transitions.next_forbidden
    masked = np.flatnonzero(is_given(masks) & ~transitions.terminated)
    kinds, kind = _distinct(np.column_stack([next_state[masked], masks[masked]]))
    origin, allowed = kinds[:, 0], unpack(kinds[:, 1:].astype(np.uint8), actions)
    logged = np.zeros((states, actions), np.bool_)
    logged[transitions.state, transitions.action] = True
    binds = np.asarray((logged[origin] & ~allowed).any(axis=1))
    next_state[masked] = np.where(binds, states + np.cumsum(binds) - 1, origin)[kind]
    return Restricted(origin[binds], allowed[binds]), next_state


def _distinct(lines: Ints) -> tuple[Ints, Ints]:
    """The distinct lines in order, and each line's position among them."""
    order = np.lexsort(lines.T[::-1])
    is_new = np.diff(lines[order], axis=0, prepend=-1).any(axis=1)
    position = np.empty_like(order)
    position[order] = np.cumsum(is_new) - 1
    return lines[order[is_new]], position
