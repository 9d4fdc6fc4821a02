"""What a cautious fit gives."""

from typing import NamedTuple

from service.learning.jit import Floats, Ints


class CautiousCells(NamedTuple):
    """The recommended action is the first tried one with the highest Σ φ · (value − penalty)."""

    state: Ints
    action: Ints
    value: Floats  # of taking the action, and then following the recommendations
    visits: Floats
    standard_error: Floats  # nan where it cannot be estimated
    penalty: Floats  # finite, and 0 or more
