"""The replay memory as named arrays: in blocks for a checkpoint, and in tails for open episodes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from service.learning import masks
from service.learning.jit import Arrays, Ints, Records
from service.learning.learner_spec import LearnerSpec
from service.learning.replay import NONE, SWEEP
from service.learning.state import COUNTERS, Memory
from service.learning.transition_arrays import TransitionArrays

BLOCK = 128  # transitions that are stored together
PREFIX = "memory/"  # A block's name ends with the number of its first transition.


def has_tail(open_episode: Arrays) -> bool:
    """With replay, an open episode keeps its latest transitions; without, its trace."""
    return "number" in open_episode


def holding(
    spec: LearnerSpec, size: int, transitions: TransitionArrays
) -> dict[str, Arrays | None]:
    """The blocks of a memory that has just these transitions, with no links between them."""
    count, counters = len(transitions.reward), np.zeros(1, COUNTERS)
    memory = ReplayMemory(spec, size, counters)
    counters["remembered"] = count
    given = {name: column for name, column in transitions._asdict().items() if column.size}
    columns = spec.blank_transitions(count)._asdict() | given
    columns["next_action"] = np.maximum(columns["next_action"], 0)  # as `copy_transition` does
    memory.put(np.arange(count), columns | {"previous": np.full(count, NONE)})
    return memory.take_blocks()


class ReplayMemory:
    def __init__(self, spec: LearnerSpec, size: int, counters: Records) -> None:
        self.size, self._counters, firing = size, counters, spec.features.firing
        self.ring = Memory(
            spec.blank_transitions(size),
            previous=np.full(size, NONE),
            following=np.full(size, NONE),
            feature_counts=np.zeros((size, 2), np.uint32),
            feature_rows=np.zeros((size, 2, firing), np.uint32),
            feature_weights=np.zeros((size, 2, firing)),
            feature_actions=np.zeros((size, firing), np.int16),
        )
        self._saved = self.remembered

    @property
    def remembered(self) -> int:
        return int(self._counters[0]["remembered"])

    @property
    def oldest(self) -> int:
        return max(self.remembered - self.size, 0)

    def load(self, arrays: Mapping[str, Arrays | None]) -> None:
        """Take back what `take_blocks` gave."""
        for start in range(self.oldest // BLOCK * BLOCK, self.remembered, BLOCK):
            block = arrays[f"{PREFIX}{start}"]
            assert block is not None
            numbers = np.arange(max(start, self.oldest), min(start + BLOCK, self.remembered))
            self.put(numbers, {name: array[-len(numbers) :] for name, array in block.items()})

    def take_blocks(self) -> dict[str, Arrays | None]:
        """The blocks that have changed since the last call, and None for those forgotten."""
        saved, self._saved = self._saved, self.remembered
        if saved == self.remembered:
            return {}
        was_oldest = max(saved - self.size, 0)
        forgotten = range(
            was_oldest // BLOCK * BLOCK, min(self.oldest // BLOCK * BLOCK, saved), BLOCK
        )
        blocks: dict[str, Arrays | None] = {f"{PREFIX}{start}": None for start in forgotten}
        first = max(max(saved, self.oldest) // BLOCK * BLOCK, self.oldest)
        changed = self._get(np.arange(first, self.remembered))
        for start in range(first // BLOCK * BLOCK, self.remembered, BLOCK):
            own = slice(max(start - first, 0), start + BLOCK - first)
            blocks[f"{PREFIX}{start}"] = {name: array[own] for name, array in changed.items()}
        return blocks

    def tail(self, last: int) -> Arrays:
        """An episode's latest transitions: as many as a sweep from its next one would pass."""
        numbers, oldest, previous = [last], self.oldest, self.ring.previous
        while (
            len(numbers) < SWEEP - 1
            and (number := previous.item(numbers[-1] % self.size)) >= oldest
        ):
            numbers.append(number)
        return self._get(in_order := np.array(numbers[::-1])) | {"number": in_order}

    def bring_back(self, tail: Arrays) -> int:
        """Remember a tail again if other episodes have pushed it out. Gives its last number."""
        first, last = int(tail["number"][0]), int(tail["number"][-1])
        if last == self.remembered - 1 or first > self.remembered - self.size:
            return last
        numbers = self.remembered + np.arange(len(tail["number"]))
        self._counters[0]["remembered"] += len(numbers)
        self.put(numbers, {**tail, "previous": np.append(NONE, numbers[:-1])})
        return int(numbers[-1])

    def _get(self, numbers: Ints) -> dict[str, Any]:
        slots = numbers % self.size
        columns = self.ring.transitions._asdict() | {"previous": self.ring.previous}
        return {name: array.take(slots, axis=0) for name, array in columns.items() if array.size}

    def put(self, numbers: Ints, arrays: Arrays) -> None:
        ring, slots = self.ring, numbers % self.size
        for name, column in ring.transitions._asdict().items():
            if name == "next_forbidden":
                column[slots] = masks.widened(arrays[name], column.shape[1])
            elif column.size:
                column[slots] = arrays[name]
        ring.previous[slots] = previous = arrays["previous"]
        ring.following[slots] = NONE
        ring.feature_counts[slots] = 0
        linked = previous >= self.oldest
        ring.following[previous[linked] % self.size] = numbers[linked]
