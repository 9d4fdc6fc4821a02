"""An agent's imports at one moment, and the fit of them all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, ValidationError

from service.errors import Conflict, TooLarge
from service.files import archive, packed_logs
from service.files.sheet import ROWS
from service.learning.image import Image
from service.learning.log import Log
from service.schemas.imports import Import
from service.storage import agents, images, imports
from service.storage.agents import Head
from service.training import copies, fitting, lifecycle, replaying
from service.training.idempotency import Key
from service.training.store import Store
from service.training.tables import Target, install
from service.training.writer import check_learns

FIT_PART = "fit"

Write = Callable[[sa.Connection, Head], object]


class Fit(BaseModel):
    """What a table was fitted to. It is part of the image, so snapshots and copies have it too."""

    gamma: float | None = None
    used: dict[str, int] = {}  # each import's transitions

    @classmethod
    def of(cls, connection: sa.Connection, head: Head) -> "Fit":
        with suppress(ValidationError):
            return cls.model_validate_json(
                images.read_parts(connection, head.id).get(FIT_PART) or ""
            )
        return cls()


class Overtaken(Exception):
    """Another request changed what a result was made from."""


class Shelf:
    """An agent and its imports, as they were at one moment."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.target = store, Target.of(store, name)
        with store.database.read() as connection:
            self.imports = imports.listed(connection, self.target.head.id)
            self.replayed = replaying.replayed(connection, self.target.head)

    def of_method(self, method: str) -> dict[int, Import]:
        """Of the replays, only those that the table has learned."""
        return {
            version: one
            for version, one in self.imports.items()
            if one.method == method and (method == "fit" or one.id in self.replayed)
        }

    def _blob(self, version: int, which: Any) -> bytes:
        with self.store.database.connect() as connection:
            if (data := imports.blob(connection, self.target.head.id, version, which)) is None:
                raise Overtaken
        return data

    def episodes(self, version: int) -> list[str]:
        return packed_logs.unpack_episodes(self._blob(version, "episodes"))

    def _log(self, version: int, episodes: list[str]) -> Log:
        return packed_logs.unpack_log(episodes, self._blob(version, "steps"))

    def shortened(self, new: Log) -> int:
        """How many episodes have fewer transitions in a new log than they have in the fit."""
        lengths, count = new.lengths(), 0
        for version in reversed(self.of_method("fit")):
            if not lengths.keys().isdisjoint(episodes := self.episodes(version)):
                old = self._log(version, episodes).lengths()
                count += sum(lengths.pop(episode, size) < size for episode, size in old.items())
        return count

    def _check_current(self, connection: sa.Connection, head: Head) -> None:
        self.target.check_same(head)
        revised = head.revision != self.target.head.revision
        now = imports.listed(connection, head.id), replaying.replayed(connection, head)
        if revised or now != (self.imports, self.replayed):
            raise Overtaken

    @contextmanager
    def read(self) -> Iterator[tuple[sa.Connection, Head]]:
        with self.store.database.read() as connection:
            head = agents.head(connection, self.target.head.name)
            self._check_current(connection, head)
            yield connection, head

    def commit(self, key: Key | None, write: Write) -> bytes:
        def checked(connection: sa.Connection, head: Head) -> object:
            self._check_current(connection, head)
            return write(connection, head)

        return self.store.change(self.target.head.name, key, checked)

    def is_fitted(self, connection: sa.Connection, head: Head) -> bool:
        """Whether the table holds nothing but a fit of imports that are still here."""
        used = Fit.of(connection, head).used
        return agents.progress(connection, head.id)[0]["updates"] == sum(used.values()) and (
            used.keys() <= {one.id for one in self.imports.values()}
        )

    def check_refit(self, connection: sa.Connection, head: Head, replace: bool) -> None:
        check_learns(head)
        if not (replace or self.is_fitted(connection, head)):
            raise Conflict(
                "the agent has learned from more than its fitted imports, and a fit would replace "
                "that; add replace=true, which takes a snapshot first, or use method=replay"
            )

    def fit(self, new: dict[str, Log], warnings: list[str], leaving: int | None = None) -> Image:
        """Of each episode id, only the newest import's rows count."""
        logs = dict(new)
        older = {
            version: one for version, one in self.of_method("fit").items() if version != leaving
        }
        seen = {episode for log in new.values() if older for episode in log.episodes}
        for version, one in reversed(older.items()):
            episodes = self.episodes(version)
            if not (episodes and seen.issuperset(episodes)):
                logs[one.id] = self._log(version, episodes).without(seen)
                seen.update(episodes)
            if sum(log.size for log in logs.values()) > ROWS:
                raise TooLarge(f"a fit takes up to {ROWS:,} transitions; delete old imports")
        image = fitting.fit(self.target, list(logs.values()), warnings)
        used = {one.id: 0 for one in older.values()}
        used |= {name: log.size for name, log in logs.items()}
        about = Fit(gamma=self.target.blueprint.method.gamma, used=used)
        image.parts[FIT_PART] = about.model_dump_json().encode()
        return image

    def refit(
        self, connection: sa.Connection, head: Head, image: Image, replace: bool
    ) -> str | None:
        """Gives the name of the snapshot, if anything was there to lose."""
        self.check_refit(connection, head, replace)
        snapshot = None
        if not self.is_fitted(connection, head):
            config, old = lifecycle.stored(connection, head)
            packed = archive.pack(archive.entries_of(config, old))
            name = f"before-fit-{head.version}"
            snapshot = copies.keep(connection, head, name, packed, old.progress["updates"]).name
        install(connection, head, image)
        return snapshot
