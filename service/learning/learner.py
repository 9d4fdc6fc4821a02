"""A learner's arrays: making them, growing them, and saying what changed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from service.errors import Invalid
from service.learning import kernels
from service.learning.checkpoint import Checkpoint
from service.learning.core import (
    ACTION,
    ERROR_BUCKETS,
    NEXT_ACTION,
    PICKED,
    STATE,
    TALLY,
    TRACE_CELLS,
    Core,
    Memory,
    Trace,
    pack,
)
from service.learning.features import LABELS, Firing
from service.learning.jit import Floats, Ints
from service.learning.scale import LARGEST
from service.schemas import limits
from service.spec.agent_spec import AgentSpec

MEMORY = 20_000  # transitions, or as many as fit in MEMORY_BYTES
MEMORY_BYTES = 40 * 2**20
BLOCK = 16  # transitions that are stored together
GUESSES = 100  # transitions that decide an "auto" initial value

_KEPT = [name for name in TALLY.names or () if name not in ("open", "last", "traced", "changes")]


class Diverged(Invalid):
    def __init__(self, field: str = "alpha") -> None:
        detail = "the update makes a value infinite, so nothing was learned"
        super().__init__(f"{detail}; scale the rewards down or lower alpha", field)


def blank_progress(spec: AgentSpec) -> dict[str, Any]:
    return dict.fromkeys(_KEPT, 0) | {
        "initial_value": spec.initial_value,
        "guesses": GUESSES if spec.config.initial_value == "auto" else 0,
        "rewards": [[LARGEST, -LARGEST]] * 2,
        "ceiling": LARGEST,
        "promised_action": -1,
        "errors": [0] * ERROR_BUCKETS,
        "out_of_range": [0] * len(spec.space.names),
    }


class Learner:
    """Rows hold zeros until `clear` or a load fills them, so a huge table is cheap to open."""

    def __init__(self, spec: AgentSpec, rows: int, checkpoint: Checkpoint) -> None:
        """Takes the checkpoint's tallies, traces and memory, but not its cells."""
        self.spec = spec
        space, width = spec.space, spec.layout.width
        self._slot_bytes = 8 * width + 2 * (4 + 12 * space.firing)
        slots = min(MEMORY, MEMORY_BYTES // self._slot_bytes) // BLOCK * BLOCK
        slots *= spec.method.replay > 0
        self.tallies = np.zeros(1, TALLY)
        self.tally = self.tallies[0]
        self.traces: dict[str, Floats] = {}  # each open episode's, the most recent last
        self._moved: set[str] = set()
        self._stored = 0  # of the transitions remembered

        empty = np.zeros((0, spec.columns))
        traced = TRACE_CELLS + space.firing if spec.method.trace_decay else 0
        self.core = Core(
            spec.method,
            space.grid,
            spec.layout,
            spec.table(empty, empty, checkpoint.progress["ceiling"], checkpoint.tried_only),
            Trace(
                cells=np.zeros(traced, np.int64),
                strength=np.zeros(0),
                state=np.zeros(space.size),
                forbidden=np.zeros(spec.mask_size),
            ),
            Memory(
                lines=np.zeros((slots, width)),
                fired=np.zeros((slots, 2), np.uint32),
                rows=np.zeros((slots, 2, space.firing), np.uint32),
                weights=np.zeros((slots, 2, space.firing)),
            ),
            tallies=self.tallies,
            rewards=np.zeros((2, 2)),
            errors=np.zeros(ERROR_BUCKETS),
            out_of_range=np.zeros(len(space.names), np.int64),
            changed=empty.astype(np.bool_),
            changes=np.zeros(0, np.int64),
            now=np.zeros(width),
            here=Firing(np.zeros(space.firing, np.uint32), np.zeros(space.firing)),
            there=Firing(np.zeros(space.firing, np.uint32), np.zeros(space.firing)),
            scores=np.zeros(spec.columns),
        )
        self._resize(rows + rows // 8 + 8 if space.kind == LABELS else rows)
        self._resume(checkpoint.progress, checkpoint.parts)

    @property
    def footprint(self) -> int:
        per_cell = 8 + 8 + 1 + 8 + (8 if self.core.method.trace_decay else 0)
        remembered = len(self.core.memory.lines[: self.tally["remembered"]]) * self._slot_bytes
        traces = sum(packed.nbytes for packed in self.traces.values())
        return self.core.table.q.size * per_cell + remembered + traces

    def reserve(self, rows: int) -> None:
        if rows > len(self.core.table.q):
            self._resize(rows + rows // 2)

    def _resize(self, rows: int) -> None:
        def grown(array: Any, *shape: int) -> Any:
            new = np.zeros(shape, array.dtype)
            new[: len(array)] = array
            return new

        core, columns = self.core, self.spec.columns
        q, visits = grown(core.table.q, rows, columns), grown(core.table.visits, rows, columns)
        strength = grown(core.trace.strength, q.size if core.method.trace_decay else 0)
        self.core = core._replace(
            table=core.table._replace(q=q, visits=visits),
            trace=core.trace._replace(strength=strength),
            changed=grown(core.changed, rows, columns),
            changes=grown(core.changes, q.size),
        )
        self.box = pack(self.core)

    def clear(self, rows: Ints | slice) -> None:
        self.core.table.q[rows] = self.tally["initial_value"]

    def learn(self, transitions: Floats, episode: str) -> Floats:
        """Learn from transitions of one episode, and give each one's δ."""
        errors = np.empty(len(transitions))
        with self.tracing(episode):
            kernels.learn_batch(self.box, transitions, errors)
        return errors

    @contextmanager
    def tracing(self, episode: str) -> Iterator[None]:
        """Put an episode's trace in place, and take it out again afterwards.

        At rest it is one array: its age, its last transition's number, its state and mask, its
        cells, and their strengths.
        """
        if not self.core.method.trace_decay:
            yield
            return
        if (packed := self.traces.pop(episode, None)) is not None:
            trace = self.core.trace
            trace.state[:], trace.forbidden[:], numbers, strength = self._unpack(packed)
            trace.cells[: len(numbers)] = cells = numbers.astype(np.int64)
            trace.strength[cells] = strength
            self.tally["open"], self.tally["last"], self.tally["traced"] = 1, packed[1], len(cells)
            self._moved.add(episode)
        yield
        trace = self.core.trace
        if self.tally["open"]:
            cells = trace.cells[: self.tally["traced"]]
            parts = [self.tally["updates"], self.tally["last"]], trace.state, trace.forbidden, cells
            self.traces[episode] = np.concatenate([*parts, trace.strength[cells]])
            trace.strength[cells] = self.tally["traced"] = self.tally["open"] = 0
            self._moved.add(episode)
        if len(self.traces) > limits.OPEN_EPISODES:
            self._moved.add(oldest := next(iter(self.traces)))
            del self.traces[oldest]

    def _unpack(self, packed: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        mask = 2 + self.spec.space.size
        cells = mask + self.spec.mask_size
        strength = (cells + len(packed)) // 2
        return packed[2:mask], packed[mask:cells], packed[cells:strength], packed[strength:]

    def take_cells(self) -> Ints:
        """The cells changed since the last call, in order."""
        cells = np.sort(self.core.changes[: self.tally["changes"]])
        self.core.changed.put(cells, False)
        self.tally["changes"] = 0
        return cells

    def take_parts(self) -> dict[str, bytes | None]:
        """The traces and blocks of memory changed since the last call; None for those ended."""
        parts: dict[str, bytes | None] = {
            f"trace/{episode}": self.traces[episode].tobytes() if episode in self.traces else None
            for episode in self._moved
        }
        memory, remembered = self.core.memory.lines, int(self.tally["remembered"])
        if remembered > self._stored:
            for count in range(
                max(self._stored, remembered - len(memory)) // BLOCK * BLOCK, remembered, BLOCK
            ):
                slot = count % len(memory)
                parts[f"memory/{slot}"] = memory[slot : slot + BLOCK].tobytes()
        self._moved, self._stored = set(), remembered
        return parts

    def progress(self) -> dict[str, Any]:
        return dict(zip(_KEPT, self.tally.item(), strict=False)) | {
            "ceiling": self.core.table.ceiling.item(),
            "rewards": self.core.rewards.tolist(),
            "errors": self.core.errors.tolist(),
            "out_of_range": self.core.out_of_range.tolist(),
        }

    def _resume(self, progress: Mapping[str, Any], parts: Mapping[str, bytes | None]) -> None:
        """Take back what `progress` and `take_parts` gave."""
        for name in _KEPT:
            self.tally[name] = progress[name]
        if not self.core.method.replay:  # Then any guess but the first would forget.
            self.tally["guesses"] = min(self.tally["guesses"], int(not self.tally["updates"]))
        self.core.rewards[:] = progress["rewards"]
        self.core.errors[:] = progress["errors"]
        self.core.out_of_range[:] = progress["out_of_range"]
        self._stored = int(self.tally["remembered"])
        traces = {}
        for name, data in parts.items():
            kind, _, key = name.partition("/")
            if data and kind == "trace" and self.core.method.trace_decay:
                traces[key] = np.frombuffer(data)
            elif data and kind == "memory" and self.core.method.replay:
                block = np.frombuffer(data).reshape(BLOCK, -1)
                self.core.memory.lines[int(key) : int(key) + BLOCK] = block
        self.traces = dict(sorted(traces.items(), key=lambda item: float(item[1][0])))

    def is_sound(self, rows: int) -> bool:
        """Whether all that the compiled code uses as an index is within the table."""

        def within(numbers: Any, low: float, high: float) -> bool:
            return bool(np.all((numbers >= low) & (numbers < high)))

        columns, layout, tally = self.spec.columns, self.core.layout, self.tally
        memory = self.core.memory.lines[: tally["remembered"]]
        labelled = self.spec.space.kind == LABELS
        traces = [self._unpack(packed) for packed in self.traces.values()]
        counts = np.array([tally[name] for name in ("remembered", "played", "steps", "episodes")])
        sizes = tally["initial_value"], tally["total_reward"], self.core.table.ceiling
        return (
            within(counts, 0, 2**53)
            and all(np.isfinite(one).all() for one in (*sizes, self.core.rewards, self.core.errors))
            and within(tally["merges"], 0, 48)
            and within(tally["updates"], 0, (ERROR_BUCKETS << tally["merges"]) + 1)
            and within(tally["position"], 0, max(rows, 1))
            and within(tally["promised_action"], -1, columns)
            and bool(np.isfinite(memory).all())
            and within(memory[:, ACTION], PICKED if layout.width > layout.picks else 0, columns)
            and within(memory[:, NEXT_ACTION], 0, columns)
            and within(memory[:, layout.picks :], 0, columns)
            and (not labelled or within(memory[:, STATE : layout.forbidden], 0, rows))
            and all(
                len(np.unique(cells)) == len(strength) <= len(self.core.trace.cells)
                and within(cells, 0, rows * columns)
                and bool(np.all((strength > 0) & (strength <= 1)))
                for _, _, cells, strength in traces
            )
        )
