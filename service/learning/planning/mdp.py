"""A finite Markov decision process, as arrays."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from service.learning.jit import Bools, Floats, Ints


class Mdp(NamedTuple):
    """The outcomes of state s and action a are `first[s * actions + a]` up to the next entry."""

    allowed: Bools  # states × actions; an action with no outcome is never allowed
    start: Floats  # the probability of starting in each state
    first: Ints
    probability: Floats
    next_state: Ints  # a valid state even when terminated, and then worth nothing
    reward: Floats
    reward_std: Floats
    terminated: Bools

    @classmethod
    def of(
        cls,
        start: Floats,
        actions: int,
        *,
        state: ArrayLike,
        action: ArrayLike,
        probability: ArrayLike,
        next_state: ArrayLike,
        reward: ArrayLike,
        terminated: ArrayLike,
        reward_std: ArrayLike = 0.0,
    ) -> Self:
        """Gather outcomes that come in any order, a column for each field."""
        pair = np.asarray(state, np.int64) * actions + np.asarray(action, np.int64)
        order = np.argsort(pair, kind="stable")
        counts = np.bincount(pair, minlength=len(start) * actions)
        return cls(
            allowed=counts.reshape(len(start), actions) > 0,
            start=start,
            first=np.concatenate(([0], np.cumsum(counts))),
            probability=np.asarray(probability, np.float64)[order],
            next_state=np.asarray(next_state, np.int64)[order],
            reward=np.asarray(reward, np.float64)[order],
            reward_std=np.broadcast_to(np.asarray(reward_std, np.float64), pair.shape)[order],
            terminated=np.asarray(terminated, np.bool_)[order],
        )
