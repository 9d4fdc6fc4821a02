"""Importing logs, and taking them back.

Reading and solving hold no lock. The commit then checks that the agent's settings and imports
are still those that the result was made from, and otherwise the result is made again.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from service.agents.tables import SeenAgent
from service.errors import Conflict, Invalid, NotFound, Unavailable, quoted
from service.experience import online_imports, reports
from service.experience.import_set import Fit, ImportSet, VersionConflict, Write
from service.formats import packed_logs
from service.formats.logs import read_log
from service.learning.transitions import Transitions
from service.runtime.idempotency import IdempotencyKey
from service.runtime.paging import page
from service.runtime.store import Store
from service.schemas import limits
from service.schemas.imports import ImportOptions, ImportReport, ListedImport
from service.storage import agents, imports
from service.storage.agents import AgentRow
from service.storage.imports import StoredImport

ATTEMPTS = 20


def _attempted(
    store: Store, name: str, key: IdempotencyKey | None, attempt: Callable[[ImportSet], bytes]
) -> bytes:
    for _ in range(ATTEMPTS):
        known_imports = ImportSet(store, name)
        try:
            return store.recall(key, known_imports.target.agent_row.id) or attempt(known_imports)
        except VersionConflict:
            continue
    raise Unavailable("other imports keep changing this agent; try again")


def add(
    store: Store, name: str, file: Path, options: ImportOptions, key: IdempotencyKey | None
) -> bytes:
    first = SeenAgent.of(store, name)
    if options.method == "fit" and not (first.spec.predicts or first.spec.algorithm.off_policy):
        raise Invalid("an on-policy algorithm has no fit; use replay", "method")
    with file.open("rb") as upload:
        reading = read_log(upload, options, first.spec)

    def attempt(known_imports: ImportSet) -> bytes:
        first.check_same(known_imports.target.agent_row)
        report = reports.describe(reading, options, known_imports.target)
        earlier = known_imports.of_method(options.method)
        known: set[str] = set()
        for version in earlier if reading.log.episode_ids else ():
            known.update(known_imports.episodes(version))
        report.known_episodes = len(known.intersection(reading.log.episode_ids)) if known else 0
        for one in earlier.values():
            if one.id == report.id:
                report.duplicate, report.created_at = True, one.created_at
        if not report.duplicate:
            replaces = options.method == "fit" and report.known_episodes
            reports.warn(
                report, earlier.values(), known_imports.shortened(reading.log) if replaces else 0
            )
        if options.dry_run:
            return report.model_dump_json().encode()
        if len(known_imports.imports) >= limits.IMPORTS and not report.duplicate:
            raise Conflict(
                f"the agent has its limit of {limits.IMPORTS:,} imports; delete old ones"
            )
        if options.method == "replay":
            return known_imports.commit(key, _replay(known_imports, reading.log, known, report))
        return known_imports.commit(key, _fit(known_imports, reading.log, options.replace, report))

    return _attempted(store, name, key, attempt)


def _replay(
    known_imports: ImportSet, log: Transitions, known: set[str], report: ImportReport
) -> Write:
    fresh, episodes = log.without_episodes(known), packed_logs.pack_episodes(log)
    undone = [version for version, one in known_imports.imports.items() if one.id == report.id]

    def write(connection: sa.Connection, agent_row: AgentRow) -> ImportReport:
        report.version = agent_row.version
        if not report.duplicate:
            report.applied = len(fresh)
            report.version = online_imports.replay(connection, agent_row, fresh, report.id)
            imports.delete(connection, agent_row.id, undone)
            imports.insert(
                connection, agent_row.id, StoredImport(report.version, report, episodes, b"")
            )
        return report

    return write


def _fit(known_imports: ImportSet, log: Transitions, replace: bool, report: ImportReport) -> Write:
    """A duplicate is fitted again only if the table is no longer the fit of all imports.

    Or if later imports have replaced its rows, and `replace` asks for them back.
    """
    versions = {one.id: version for version, one in known_imports.of_method("fit").items()}
    with known_imports.read() as (connection, agent_row):
        last = Fit.of(connection, agent_row)
        lost = len(log) - last.used.get(report.id, len(log)) if report.duplicate else 0
        leaving = versions[report.id] if lost and replace else None
        if lost and not replace:
            report.warnings.append(
                f"later imports have replaced {lost:,} of this file's transitions; "
                "add replace=true to bring them back"
            )
        gamma = known_imports.target.spec.config.gamma
        is_current = last.gamma == gamma and last.used.keys() == versions.keys() and not leaving
        if report.duplicate and (
            is_current if known_imports.is_fitted(connection, agent_row) else not replace
        ):
            return lambda _, agent_row: report.model_copy(update={"version": agent_row.version})
        known_imports.check_refit(connection, agent_row, replace)
    new = {} if report.duplicate and not leaving else {report.id: log}
    with ThreadPoolExecutor(1) as packer:  # Compressing takes as long as solving.
        packing = packer.map(packed_logs.pack, new.values())
        checkpoint = known_imports.fit(new, report.warnings, leaving)
    blobs = list(packing)

    def write(connection: sa.Connection, agent_row: AgentRow) -> ImportReport:
        report.snapshot = known_imports.refit(connection, agent_row, checkpoint, replace)
        report.version, report.fitted = agent_row.version + 1, checkpoint.counters["updates"]
        if leaving:
            imports.delete(connection, agent_row.id, [leaving])
        for episodes, steps in blobs:
            report.applied = len(log)
            imports.insert(
                connection, agent_row.id, StoredImport(report.version, report, episodes, steps)
            )
        return report

    return write


def delete(
    store: Store, name: str, import_id: str, replace: bool, key: IdempotencyKey | None
) -> bytes:
    """Fits the rest again. A replay cannot be unlearned, so only its record goes."""

    def attempt(known_imports: ImportSet) -> bytes:
        version = next((v for v, one in known_imports.imports.items() if one.id == import_id), None)
        if version is None:
            raise NotFound(f"{quoted(name)} has no import {quoted(import_id)}")
        checkpoint = None
        if known_imports.imports[version].method == "fit":
            with known_imports.read() as (connection, agent_row):
                known_imports.check_refit(connection, agent_row, replace)
            checkpoint = known_imports.fit({}, [], leaving=version)

        def write(connection: sa.Connection, agent_row: AgentRow) -> None:
            if checkpoint:
                known_imports.refit(connection, agent_row, checkpoint, replace)
            imports.delete(connection, agent_row.id, [version])

        return known_imports.commit(key, write)

    return _attempted(store, name, key, attempt)


def listed(store: Store, name: str, after: int, limit: int) -> dict[str, Any]:
    with store.database.read() as connection:
        agent_row = agents.get(connection, name)
        found, used = imports.listed(connection, agent_row.id), Fit.of(connection, agent_row).used
        replays = {one.id for one in found.values() if one.method == "replay"}
        used |= dict.fromkeys(replays - online_imports.replayed(connection, agent_row), 0)
    versions = {one.id: version for version, one in found.items()}
    items = [
        ListedImport(**dict(one), in_fit=used.get(one.id)) for v, one in found.items() if v > after
    ]
    return page(items, limit, lambda one: versions[one.id])
