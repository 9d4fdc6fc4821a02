"""The data that the compiled learner works on."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numba import types
from numba.experimental import structref

from service.learning.features import Firing, Grid
from service.learning.jit import Bools, Floats, Ints, RowNumbers, kernel

# What stands for the next state's value. TD(0) is MAXIMUM on a table of one column.
MAXIMUM, SAMPLED, EXPECTED = range(3)
VOTE, STRONGEST, BLEND = range(3)
PER_EPISODE, PER_UPDATE, PER_VISIT = range(3)

# A transition is a line of floats: these columns, and then those that `Layout` places.
ACTION, REWARD, TERMINATED, TRUNCATED, NEXT_ACTION, PREVIOUS, STATE = range(7)
PICKED = -1  # as the ACTION: each rule that fired is credited with its own pick
MASK_BITS = 32  # forbidden actions are bits, this many to a column

TRACE_CELLS = 4_096
ERROR_BUCKETS = 64


class Layout(NamedTuple):
    next_state: int
    forbidden: int  # in the next state
    picks: int  # one for each rule that fired; only `strongest` and `blend` have them
    width: int


class Rate(NamedTuple):
    start: float
    end: float
    decay: float
    scale: float  # The rate is also multiplied by scale / (offset + n), unless scale is 0.
    offset: float
    per: int


class Method(NamedTuple):
    target: int
    alpha: Rate
    epsilon: Rate
    gamma: float
    trace_decay: float
    trace_floor: float  # a weaker trace is dropped
    replay: int
    seed: int


class Table(NamedTuple):
    """All that a choice of action depends on."""

    q: Floats  # rows × actions
    visits: Floats  # the sum of φ over real transitions
    advice: Ints  # each rule's expert action, or -1; empty with no expert rules
    amounts: Floats  # each action's number, for `blend`
    ceiling: Floats  # one number: no reward seen so far could explain a higher value
    inference: int
    tried_only: bool  # an action that was never tried is no candidate


class Trace(NamedTuple):
    """The eligibility of cells (row × actions + action) in the episode at hand."""

    cells: Ints  # the first `tally.traced` are eligible
    strength: Floats  # for every cell in the table
    state: Floats  # where the episode stands
    forbidden: Floats  # and the actions that it may not take there


class Memory(NamedTuple):
    """A ring of transitions. Each keeps the rows that its state and its next state touch."""

    lines: Floats
    fired: RowNumbers  # slots × 2: how many rows; 0 if they are not yet worked out
    rows: RowNumbers
    weights: Floats


TALLY = np.dtype(
    [
        ("updates", "i8"),
        ("episodes", "i8"),
        ("remembered", "i8"),
        ("initial_value", "f8"),
        ("guesses", "i8"),  # transitions that may yet revise an "auto" initial value
        ("merges", "i8"),  # how often the buckets of |δ| have doubled in size
        # The server-side environment: episodes finished, and the one under way.
        ("played", "i8"),
        ("steps", "i8"),
        ("total_reward", "f8"),
        ("position", "i8"),
        ("promised_action", "i8"),
        # These are not stored. The episode at hand: whether it is open, the number of its last
        # remembered transition, and how many cells its trace has.
        ("open", "i8"),
        ("last", "i8"),
        ("traced", "i8"),
        ("changes", "i8"),
    ],
    align=True,
)


class Core(NamedTuple):
    method: Method
    grid: Grid
    layout: Layout
    table: Table
    trace: Trace
    memory: Memory
    tallies: np.ndarray[Any, Any]  # one TALLY
    rewards: Floats  # the lowest and highest seen: in mid-episode, and at an end
    errors: Floats  # the mean |δ| in each bucket of updates
    out_of_range: Ints
    changed: Bools  # for every cell: since the last commit
    changes: Ints  # the first `tally.changes` list those cells
    now: Floats  # the transition that a decision or an environment is filling in
    here: Firing  # scratch, as are the next two
    there: Firing
    scores: Floats


class Box(structref.StructRefProxy):  # type: ignore[misc]
    """A `Core` that stays on the compiled side, so that a call need not convert its arrays."""

    if TYPE_CHECKING:
        core: Core

        def __init__(self, core: Core) -> None: ...


@structref.register
class BoxType(types.StructRef):  # type: ignore[misc]
    pass


structref.define_proxy(Box, BoxType, ["core"])


@kernel
def pack(core: Core) -> Box:
    return Box(core)
