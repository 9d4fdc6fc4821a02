"""Logged transitions, as compact columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from service.learning.jit import Bools, Floats, Ints


class Steps(NamedTuple):
    """A state is a position among the log's labels or, for an agent with inputs, their numbers."""

    episode: NDArray[np.int32]  # a position among the log's episodes; -1 for none
    state: NDArray[Any]
    action: NDArray[np.int16]
    reward: Floats
    next_state: NDArray[Any]  # when terminated, the state again
    next_action: NDArray[np.int16]
    terminated: Bools
    truncated: Bools

    def take(self, which: Ints) -> "Steps":
        return Steps._make(column.take(which, axis=0) for column in self)


class Log(NamedTuple):
    labels: list[str]
    episodes: list[str]
    steps: Steps

    @property
    def size(self) -> int:
        return len(self.steps.reward)

    def lengths(self) -> dict[str, int]:
        """Each episode's transitions."""
        counts = np.bincount(self.steps.episode + 1, minlength=len(self.episodes) + 1)
        return dict(zip(self.episodes, counts[1:].tolist(), strict=True))

    def without(self, episodes: set[str]) -> Self:
        if episodes.isdisjoint(self.episodes):
            return self
        kept = np.array([*(episode not in episodes for episode in self.episodes), True])
        return self._replace(steps=self.steps.take(np.flatnonzero(kept[self.steps.episode])))

    def labels_in_use(self) -> list[str]:
        if not self.labels:
            return []
        used = np.zeros(len(self.labels), np.bool_)
        used[self.steps.state] = used[self.steps.next_state] = True
        return [self.labels[i] for i in np.flatnonzero(used).tolist()]

    def numbered(self, number: dict[str, int]) -> Steps:
        """Its steps, with each label in use given another number."""
        if not self.labels:
            return self.steps
        new = np.array([number.get(text, -1) for text in self.labels], np.int32)
        steps = self.steps
        return steps._replace(state=new[steps.state], next_state=new[steps.next_state])


def pool(logs: Sequence[Log], first: Sequence[str]) -> tuple[list[str], Steps]:
    """The labels and steps of all the logs. After the `first`, the labels are sorted."""
    used = set[str]().union(*(log.labels_in_use() for log in logs))
    labels = [*first, *sorted(used.difference(first))]
    number = {text: i for i, text in enumerate(labels)}
    parts = [log.numbered(number) for log in logs]
    return labels, Steps._make(map(np.concatenate, zip(*parts, strict=True)))
