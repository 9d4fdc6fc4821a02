"""Importing logs, and taking them back.

Reading and solving hold no lock. The commit then checks that the agent's settings and imports
are still those that the result was made from, and otherwise the result is made again.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, ValidationError

from service.errors import Conflict, Invalid, NotFound, TooLarge, Unavailable, quoted
from service.files import archive, packed_logs
from service.files.logs import read_log
from service.files.sheet import ROWS
from service.learning.core import MAXIMUM
from service.learning.image import Image
from service.learning.log import Log
from service.schemas import limits
from service.schemas.imports import Import, ImportOptions, ImportReport, ListedImport
from service.storage import agents, images, imports, receipts
from service.storage.agents import Head
from service.storage.imports import Stored
from service.training import copies, fitting, lifecycle, replaying, reports
from service.training.idempotency import Key
from service.training.paging import page
from service.training.store import Store
from service.training.tables import Target, install
from service.training.writer import check_learns

ATTEMPTS = 20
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


class _Overtaken(Exception):
    """Another request changed what a result was made from."""


class _Shelf:
    """An agent and its imports, as they were at one moment."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.target = store, Target.of(store, name)
        with store.database.read() as connection:
            self.imports = imports.listed(connection, self.target.head.id)

    def of_method(self, method: str) -> dict[int, Import]:
        return {version: one for version, one in self.imports.items() if one.method == method}

    def _blob(self, version: int, which: Any) -> bytes:
        with self.store.database.connect() as connection:
            if (data := imports.blob(connection, self.target.head.id, version, which)) is None:
                raise _Overtaken
        return data

    def episodes(self, version: int) -> list[str]:
        return packed_logs.unpack_episodes(self._blob(version, "episodes"))

    def _check_current(self, connection: sa.Connection, head: Head) -> None:
        self.target.check_same(head)
        revised = head.revision != self.target.head.revision
        if revised or imports.listed(connection, head.id) != self.imports:
            raise _Overtaken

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
                log = packed_logs.unpack_log(episodes, self._blob(version, "steps"))
                logs[one.id] = log.without(seen)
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
            packed, name = (
                archive.pack(archive.entries_of(config, old)),
                f"before-fit-{head.version}",
            )
            snapshot = copies.keep(connection, head, name, packed, old.progress["updates"]).name
        imports.delete(connection, head.id, list(self.of_method("replay")))
        install(connection, head, image)
        return snapshot


def _attempted(
    store: Store, name: str, key: Key | None, attempt: Callable[[_Shelf], bytes]
) -> bytes:
    for _ in range(ATTEMPTS):
        shelf = _Shelf(store, name)
        with store.database.connect() as connection:
            answered = key and receipts.find(connection, shelf.target.head.id, [key.scope])
        try:
            return shelf.commit(key, lambda *_: None) if answered else attempt(shelf)
        except _Overtaken:
            continue
    raise Unavailable("other imports keep changing this agent; try again")


def add(store: Store, name: str, file: Path, options: ImportOptions, key: Key | None) -> bytes:
    first = Target.of(store, name)
    if options.method == "fit" and first.blueprint.method.target != MAXIMUM:
        raise Invalid("only td0, q_learning and fql agents have a fit; use replay", "method")
    with file.open("rb") as upload:
        reading = read_log(upload, options, first.blueprint)

    def attempt(shelf: _Shelf) -> bytes:
        first.check_same(shelf.target.head)
        report = reports.describe(reading, options, shelf.target)
        earlier = shelf.of_method(options.method)
        known: set[str] = set()
        for version in earlier if reading.log.episodes else ():
            known.update(shelf.episodes(version))
        report.known_episodes = len(known.intersection(reading.log.episodes)) if known else 0
        for one in earlier.values():
            if one.id == report.id:
                report.duplicate, report.created_at = True, one.created_at
        if options.dry_run:
            return report.model_dump_json().encode()
        if len(shelf.imports) >= limits.IMPORTS and not report.duplicate:
            raise Conflict(
                f"the agent has its limit of {limits.IMPORTS:,} imports; delete old ones"
            )
        if options.method == "replay":
            return shelf.commit(key, _replay(reading.log, known, report))
        return shelf.commit(key, _fit(shelf, reading.log, options.replace, report))

    return _attempted(store, name, key, attempt)


def _replay(log: Log, known: set[str], report: ImportReport) -> Write:
    fresh, episodes = log.without(known), packed_logs.pack_episodes(log)

    def write(connection: sa.Connection, head: Head) -> ImportReport:
        report.version = head.version
        if not report.duplicate:
            report.applied, report.version = fresh.size, replaying.replay(connection, head, fresh)
            imports.insert(connection, head.id, Stored(report.version, report, episodes, b""))
        return report

    return write


def _fit(shelf: _Shelf, log: Log, replace: bool, report: ImportReport) -> Write:
    """A duplicate is fitted again only if the table is no longer the fit of all imports."""
    with shelf.read() as (connection, head):
        last = Fit.of(connection, head)
        is_current = last.gamma == shelf.target.blueprint.method.gamma and last.used.keys() == {
            one.id for one in shelf.of_method("fit").values()
        }
        fitted = shelf.is_fitted(connection, head)
        if report.duplicate and (is_current if fitted else not replace):
            return lambda _, head: report.model_copy(update={"version": head.version})
        shelf.check_refit(connection, head, replace)
    new = {} if report.duplicate else {report.id: log}
    with ThreadPoolExecutor(1) as packer:  # Compressing takes as long as solving.
        packing = packer.map(packed_logs.pack, new.values())
        image = shelf.fit(new, report.warnings)
    blobs = list(packing)

    def write(connection: sa.Connection, head: Head) -> ImportReport:
        report.snapshot = shelf.refit(connection, head, image, replace)
        report.version, report.fitted = head.version + 1, image.progress["updates"]
        for episodes, steps in blobs:
            report.applied = log.size
            imports.insert(connection, head.id, Stored(report.version, report, episodes, steps))
        return report

    return write


def delete(store: Store, name: str, import_id: str, replace: bool, key: Key | None) -> bytes:
    """Fits the rest again. A replay cannot be unlearned, so only its record goes."""

    def attempt(shelf: _Shelf) -> bytes:
        version = next((v for v, one in shelf.imports.items() if one.id == import_id), None)
        if version is None:
            raise NotFound(f"{quoted(name)} has no import {quoted(import_id)}")
        image = None
        if shelf.imports[version].method == "fit":
            with shelf.read() as (connection, head):
                shelf.check_refit(connection, head, replace)
            image = shelf.fit({}, [], leaving=version)

        def write(connection: sa.Connection, head: Head) -> None:
            if image:
                shelf.refit(connection, head, image, replace)
            imports.delete(connection, head.id, [version])

        return shelf.commit(key, write)

    return _attempted(store, name, key, attempt)


def listed(store: Store, name: str, after: int, limit: int) -> dict[str, Any]:
    with store.database.read() as connection:
        head = agents.head(connection, name)
        found, used = imports.listed(connection, head.id), Fit.of(connection, head).used
    versions = {one.id: version for version, one in found.items()}
    items = [
        ListedImport(**dict(one), in_fit=used.get(one.id)) for v, one in found.items() if v > after
    ]
    return page(items, limit, lambda one: versions[one.id])
