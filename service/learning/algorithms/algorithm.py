"""What an algorithm says of itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Algorithm:
    name: str
    predicts: bool = False  # It learns V, in a table of one column, and chooses no action.
    off_policy: bool = False  # It learns the greedy policy's values, however it acts.
    needs_next_action: bool = False
    # Further numbers that it keeps for each cell, each with the one that it starts as a copy of.
    arrays: Mapping[str, Literal["value", "visits"]] = field(default_factory=dict)
