"""Importing logs, and taking them back.

Reading and solving hold no lock. The commit then checks that the agent's settings and imports
are still those that the result was made from, and otherwise the result is made again.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from service.errors import Conflict, Invalid, NotFound, Unavailable, quoted
from service.files import packed_logs
from service.files.logs import read_log
from service.learning.core import MAXIMUM
from service.learning.log import Log
from service.schemas import limits
from service.schemas.imports import ImportOptions, ImportReport, ListedImport
from service.storage import agents, imports
from service.storage.agents import Head
from service.storage.imports import Stored
from service.training import replaying, reports
from service.training.idempotency import Key
from service.training.paging import page
from service.training.shelf import Fit, Overtaken, Shelf, Write
from service.training.store import Store
from service.training.tables import Target

ATTEMPTS = 20


def _attempted(
    store: Store, name: str, key: Key | None, attempt: Callable[[Shelf], bytes]
) -> bytes:
    for _ in range(ATTEMPTS):
        shelf = Shelf(store, name)
        try:
            return store.recall(key, shelf.target.head.id) or attempt(shelf)
        except Overtaken:
            continue
    raise Unavailable("other imports keep changing this agent; try again")


def add(store: Store, name: str, file: Path, options: ImportOptions, key: Key | None) -> bytes:
    first = Target.of(store, name)
    if options.method == "fit" and first.blueprint.method.target != MAXIMUM:
        raise Invalid("only td0, q_learning and fql agents have a fit; use replay", "method")
    with file.open("rb") as upload:
        reading = read_log(upload, options, first.blueprint)

    def attempt(shelf: Shelf) -> bytes:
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
        if not report.duplicate:
            replaces = options.method == "fit" and report.known_episodes
            reports.warn(report, earlier.values(), shelf.shortened(reading.log) if replaces else 0)
        if options.dry_run:
            return report.model_dump_json().encode()
        if len(shelf.imports) >= limits.IMPORTS and not report.duplicate:
            raise Conflict(
                f"the agent has its limit of {limits.IMPORTS:,} imports; delete old ones"
            )
        if options.method == "replay":
            return shelf.commit(key, _replay(shelf, reading.log, known, report))
        return shelf.commit(key, _fit(shelf, reading.log, options.replace, report))

    return _attempted(store, name, key, attempt)


def _replay(shelf: Shelf, log: Log, known: set[str], report: ImportReport) -> Write:
    fresh, episodes = log.without(known), packed_logs.pack_episodes(log)
    undone = [version for version, one in shelf.imports.items() if one.id == report.id]

    def write(connection: sa.Connection, head: Head) -> ImportReport:
        report.version = head.version
        if not report.duplicate:
            report.applied = fresh.size
            report.version = replaying.replay(connection, head, fresh, report.id)
            imports.delete(connection, head.id, undone)
            imports.insert(connection, head.id, Stored(report.version, report, episodes, b""))
        return report

    return write


def _fit(shelf: Shelf, log: Log, replace: bool, report: ImportReport) -> Write:
    """A duplicate is fitted again only if the table is no longer the fit of all imports.

    Or if later imports have replaced its rows, and `replace` asks for them back.
    """
    versions = {one.id: version for version, one in shelf.of_method("fit").items()}
    with shelf.read() as (connection, head):
        last = Fit.of(connection, head)
        lost = log.size - last.used.get(report.id, log.size) if report.duplicate else 0
        leaving = versions[report.id] if lost and replace else None
        if lost and not replace:
            report.warnings.append(
                f"later imports have replaced {lost:,} of this file's transitions; "
                "add replace=true to bring them back"
            )
        gamma = shelf.target.blueprint.method.gamma
        is_current = last.gamma == gamma and last.used.keys() == versions.keys() and not leaving
        if report.duplicate and (is_current if shelf.is_fitted(connection, head) else not replace):
            return lambda _, head: report.model_copy(update={"version": head.version})
        shelf.check_refit(connection, head, replace)
    new = {} if report.duplicate and not leaving else {report.id: log}
    with ThreadPoolExecutor(1) as packer:  # Compressing takes as long as solving.
        packing = packer.map(packed_logs.pack, new.values())
        image = shelf.fit(new, report.warnings, leaving)
    blobs = list(packing)

    def write(connection: sa.Connection, head: Head) -> ImportReport:
        report.snapshot = shelf.refit(connection, head, image, replace)
        report.version, report.fitted = head.version + 1, image.progress["updates"]
        if leaving:
            imports.delete(connection, head.id, [leaving])
        for episodes, steps in blobs:
            report.applied = log.size
            imports.insert(connection, head.id, Stored(report.version, report, episodes, steps))
        return report

    return write


def delete(store: Store, name: str, import_id: str, replace: bool, key: Key | None) -> bytes:
    """Fits the rest again. A replay cannot be unlearned, so only its record goes."""

    def attempt(shelf: Shelf) -> bytes:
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
        replays = {one.id for one in found.values() if one.method == "replay"}
        used |= dict.fromkeys(replays - replaying.replayed(connection, head), 0)
    versions = {one.id: version for version, one in found.items()}
    items = [
        ListedImport(**dict(one), in_fit=used.get(one.id)) for v, one in found.items() if v > after
    ]
    return page(items, limit, lambda one: versions[one.id])
