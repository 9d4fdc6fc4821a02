"""An agent's imports at one moment, and the fit of them all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, ValidationError

from service.agents import copies, lifecycle
from service.agents.tables import SeenAgent, install
from service.errors import Conflict, TooLarge
from service.experience import fitting, online_imports
from service.formats import archive, packed_logs
from service.formats.sheet import ROWS
from service.learning.checkpoint import Checkpoint
from service.learning.transitions import Transitions
from service.runtime.idempotency import IdempotencyKey
from service.runtime.store import Store
from service.runtime.writer import check_learns
from service.schemas.imports import Import
from service.storage import agents, checkpoints, imports
from service.storage.agents import AgentRow

FIT_PART = "fit"

Write = Callable[[sa.Connection, AgentRow], object]


class Fit(BaseModel):
    """What a table was fitted to. Snapshots and copies have it too."""

    gamma: float | None = None
    used: dict[str, int] = {}  # each import's transitions

    @classmethod
    def of(cls, connection: sa.Connection, agent_row: AgentRow) -> "Fit":
        with suppress(ValidationError):
            return cls.model_validate_json(
                checkpoints.read_attachments(connection, agent_row.id).get(FIT_PART) or ""
            )
        return cls()


class VersionConflict(Exception):
    """Another request changed what a result was made from."""


class ImportSet:
    """An agent and its imports, as they were at one moment."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.target = store, SeenAgent.of(store, name)
        with store.database.read() as connection:
            self.imports = imports.listed(connection, self.target.agent_row.id)
            self.replayed = online_imports.replayed(connection, self.target.agent_row)

    def of_method(self, method: str) -> dict[int, Import]:
        """Of the replays, only those that the table has learned."""
        return {
            version: one
            for version, one in self.imports.items()
            if one.method == method and (method == "fit" or one.id in self.replayed)
        }

    def _blob(self, version: int, which: Any) -> bytes:
        with self.store.database.connect() as connection:
            if (data := imports.blob(connection, self.target.agent_row.id, version, which)) is None:
                raise VersionConflict
        return data

    def episodes(self, version: int) -> list[str]:
        return packed_logs.unpack_episodes(self._blob(version, "episodes"))

    def _log(self, version: int, episodes: list[str]) -> Transitions:
        return packed_logs.unpack_log(episodes, self._blob(version, "steps"))

    def shortened(self, new: Transitions) -> int:
        """How many episodes have fewer transitions in a new log than they have in the fit."""
        lengths, count = new.episode_lengths(), 0
        for version in reversed(self.of_method("fit")):
            if not lengths.keys().isdisjoint(episodes := self.episodes(version)):
                old = self._log(version, episodes).episode_lengths()
                count += sum(lengths.pop(episode, size) < size for episode, size in old.items())
        return count

    def _check_current(self, connection: sa.Connection, agent_row: AgentRow) -> None:
        self.target.check_same(agent_row)
        revised = agent_row.revision != self.target.agent_row.revision
        now = (
            imports.listed(connection, agent_row.id),
            online_imports.replayed(connection, agent_row),
        )
        if revised or now != (self.imports, self.replayed):
            raise VersionConflict

    @contextmanager
    def read(self) -> Iterator[tuple[sa.Connection, AgentRow]]:
        with self.store.database.read() as connection:
            agent_row = agents.get(connection, self.target.agent_row.name)
            self._check_current(connection, agent_row)
            yield connection, agent_row

    def commit(self, key: IdempotencyKey | None, write: Write) -> bytes:
        def checked(connection: sa.Connection, agent_row: AgentRow) -> object:
            self._check_current(connection, agent_row)
            return write(connection, agent_row)

        return self.store.change(self.target.agent_row.name, key, checked)

    def is_fitted(self, connection: sa.Connection, agent_row: AgentRow) -> bool:
        """Whether the table holds nothing but a fit of imports that are still here."""
        used = Fit.of(connection, agent_row).used
        return agents.counters(connection, agent_row.id)[0]["updates"] == sum(used.values()) and (
            used.keys() <= {one.id for one in self.imports.values()}
        )

    def check_refit(self, connection: sa.Connection, agent_row: AgentRow, replace: bool) -> None:
        check_learns(agent_row)
        if not (replace or self.is_fitted(connection, agent_row)):
            raise Conflict(
                "the agent has learned from more than its fitted imports, and a fit would replace "
                "that; add replace=true, which takes a snapshot first, or use method=replay"
            )

    def fit(
        self, new: dict[str, Transitions], warnings: list[str], leaving: int | None = None
    ) -> Checkpoint:
        """Of each episode id, only the newest import's rows count."""
        logs = dict(new)
        older = {
            version: one for version, one in self.of_method("fit").items() if version != leaving
        }
        seen = {episode for log in new.values() if older for episode in log.episode_ids}
        for version, one in reversed(older.items()):
            episodes = self.episodes(version)
            if not (episodes and seen.issuperset(episodes)):
                logs[one.id] = self._log(version, episodes).without_episodes(seen)
                seen.update(episodes)
            if sum(len(log) for log in logs.values()) > ROWS:
                raise TooLarge(f"a fit takes up to {ROWS:,} transitions; delete old imports")
        checkpoint = fitting.fit(self.target, list(logs.values()), warnings)
        used = {one.id: 0 for one in older.values()}
        used |= {name: len(log) for name, log in logs.items()}
        about = Fit(gamma=self.target.spec.config.gamma, used=used)
        checkpoint.attachments[FIT_PART] = about.model_dump_json().encode()
        return checkpoint

    def refit(
        self, connection: sa.Connection, agent_row: AgentRow, checkpoint: Checkpoint, replace: bool
    ) -> str | None:
        """Gives the name of the snapshot, if anything was there to lose."""
        self.check_refit(connection, agent_row, replace)
        snapshot = None
        if not self.is_fitted(connection, agent_row):
            config, old = lifecycle.stored(connection, agent_row)
            packed = archive.pack(archive.entries_of(config, old))
            name = f"before-fit-{agent_row.version}"
            snapshot = copies.keep(
                connection, agent_row, name, packed, old.counters["updates"]
            ).name
        install(connection, agent_row, checkpoint)
        return snapshot
