"""What an agent has learned, as plain columns: all of it, or what one commit changes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from service.learning.jit import Floats, Ints

_INTS, _FLOATS = np.empty(0, np.int64), np.empty(0)


class States(NamedTuple):
    number: Ints = _INTS
    label: Sequence[str] = ()


class Cells(NamedTuple):
    """A cell that is not listed has the initial value and no visits."""

    state: Ints = _INTS
    action: Ints = _INTS
    value: Floats = _FLOATS
    visits: Floats = _FLOATS


class Episodes(NamedTuple):
    episode: Ints = _INTS
    total_reward: Floats = _FLOATS
    steps: Ints = _INTS


@dataclass
class Checkpoint:
    progress: dict[str, Any]  # the learner's tallies, and `states`: how many labels it knows
    tried_only: bool = False
    states: States = field(default_factory=States)
    cells: Cells = field(default_factory=Cells)
    episodes: Episodes = field(default_factory=Episodes)
    parts: dict[str, bytes | None] = field(default_factory=dict)  # None deletes a part
