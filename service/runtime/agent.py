"""An agent in memory, between its checkpoint in the database and its learner."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import sqlalchemy as sa

from service.environments.loops import Loop
from service.learning import kernels
from service.learning.checkpoint import Cells, Checkpoint, Episodes, States
from service.learning.features import BINS, FUZZY, LABELS
from service.learning.learner import Learner, blank_progress
from service.schemas.labels import label
from service.spec.agent_spec import AgentSpec
from service.storage import agents, checkpoints
from service.storage.agents import AgentRow

EPISODE_PART, POLICY_PART = "episode", "policy"
_LABEL_BYTES = 120  # that a label takes in memory, beyond its text


class Agent:
    """Only one thread holds it at a time, and readers never do."""

    def __init__(self, spec: AgentSpec, checkpoint: Checkpoint, version: int = 0) -> None:
        self.spec, self.version = spec, version
        self.labelled = spec.space.kind == LABELS
        self.states: int = checkpoint.progress["states"]
        rows = self.states if self.labelled else spec.space.rows
        self.learner = Learner(spec, rows, checkpoint)
        self.learner.clear(checkpoint.states.number if self.labelled else slice(None))
        self._fill(checkpoint.cells)

        self.rows: dict[str, int] = dict(
            zip(checkpoint.states.label, checkpoint.states.number.tolist(), strict=True)
        )
        self.fetch: Callable[[list[str]], checkpoints.Excerpt | None] | None = None
        self._new: list[str] = []
        self._text_bytes = sum(map(len, self.rows))
        self._named_bins = set() if self.labelled else set(self.rows.values())

        self.loop: Loop | None = None
        self.parts = {
            name: checkpoint.parts.get(name) or b"" for name in (EPISODE_PART, POLICY_PART)
        }
        self.finished: list[Episodes] = []

    @classmethod
    def load(cls, connection: sa.Connection, agent_row: AgentRow) -> Self:
        """A plain table's rows are fetched as they are needed."""
        config = agents.config(connection, agent_row.id)
        spec = AgentSpec(config)
        checkpoint = Checkpoint(*agents.progress(connection, agent_row.id))
        if config.inputs or config.environment or config.replay or config.trace_decay:
            checkpoint.cells = checkpoints.read_cells(connection, agent_row.id)
            checkpoint.parts = checkpoints.read_parts(connection, agent_row.id)
            if spec.space.kind != FUZZY:
                checkpoint.states = checkpoints.read_states(connection, agent_row.id)
        return cls(spec, checkpoint, agent_row.version)

    def attach(self, connection: sa.Connection, agent_row: AgentRow) -> None:
        self.fetch = partial(checkpoints.excerpt, connection, agent_row.id)

    @property
    def footprint(self) -> int:
        """About how many bytes it takes."""
        labels = len(self.rows) * _LABEL_BYTES + self._text_bytes
        extras = 4 * sum(map(len, self.parts.values()))
        return 8_000 + self.spec.footprint + self.learner.footprint + labels + extras

    def _fill(self, cells: Cells) -> None:
        table = self.learner.core.table
        table.q[cells.state, cells.action] = cells.value
        table.visits[cells.state, cells.action] = cells.visits

    def look_up(self, texts: Sequence[str]) -> list[str]:
        """Bring these states into memory, and give those that the agent has never met."""
        unknown = [text for text in texts if text not in self.rows]
        if unknown and len(self.rows) < self.states:
            found = self.fetch(unknown) if self.fetch else None
            assert found, "a partly loaded agent is used only while its row is locked"
            self.learner.clear(np.fromiter(found.numbers.values(), np.int64))
            self._fill(found.cells)
            self.rows |= found.numbers
            self._text_bytes += sum(map(len, found.numbers))
            return [text for text in unknown if text not in found.numbers]
        return unknown

    def check_room(self, states: int) -> None:
        self.spec.check_room(self.states + states)

    def add(self, texts: list[str]) -> None:
        """Give each new state a row."""
        first, self.states = self.states, self.states + len(texts)
        self.learner.reserve(self.states + 1)
        self.learner.clear(slice(first, self.states))
        self.rows.update(zip(texts, range(first, self.states), strict=True))
        self._new += texts
        self._text_bytes += sum(map(len, texts))

    def row_of(self, text: str) -> int:
        if self.look_up([text]):
            self.check_room(1)
            self.add([text])
        return self.rows[text]

    def decide(
        self, state: Any, mask: Sequence[float], number: int, explore: bool
    ) -> tuple[float, float]:
        """As `kernels.decide`. It changes nothing: a state never met borrows a spare row."""
        now, layout = self.learner.core.now, self.spec.layout
        if not self.labelled:
            point = self.spec.space.points([state], "state")[0]
        elif self.look_up([text := label(state)]):
            self.learner.clear(slice(point := self.states, point + 1))
        else:
            point = self.rows[text]
        now[layout.next_state : layout.forbidden] = point
        now[layout.forbidden : layout.picks] = mask
        return kernels.decide(self.learner.box, number, explore)

    def take_changes(self) -> Checkpoint:
        """What has changed since the last call."""
        learner, space = self.learner, self.spec.space
        cells, table = learner.take_cells(), learner.core.table
        state, action = np.divmod(cells, self.spec.columns)
        changes = Checkpoint(
            learner.progress() | {"states": self.states},
            table.tried_only,
            cells=Cells(state, action, table.q.take(cells), table.visits.take(cells)),
            parts=learner.take_parts(),
        )
        if self._new:
            changes.states = States(np.arange(self.states - len(self._new), self.states), self._new)
        elif space.kind == BINS and (fresh := sorted(set(state.tolist()) - self._named_bins)):
            self._named_bins.update(fresh)
            changes.states = States(np.array(fresh), space.labels(fresh))
        if (
            self.loop
            and (actions := np.array(self.loop.actions).tobytes()) != self.parts[EPISODE_PART]
        ):
            self.parts[EPISODE_PART] = changes.parts[EPISODE_PART] = actions
        if self.finished:
            changes.episodes = Episodes(*map(np.concatenate, zip(*self.finished, strict=True)))
        self._new, self.finished = [], []
        return changes


def blank_checkpoint(spec: AgentSpec, labels: Sequence[str] = ()) -> Checkpoint:
    """Of an agent that has learned nothing. A finite MDP's states come first, as `labels`."""
    space = spec.space
    if space.kind == FUZZY:
        labels = space.labels(range(space.rows))
    progress = blank_progress(spec)
    states = len(labels) if space.kind == LABELS else 0
    return Checkpoint(progress | {"states": states}, states=States(np.arange(len(labels)), labels))
