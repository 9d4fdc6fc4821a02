"""Importing logs into the journal, and taking them out again.

Reading and solving hold no lock. The commit then checks that the agent's settings and imports
are still those that the result was made from, and otherwise the result is made again.
"""

from collections.abc import Callable
from pathlib import Path

import sqlalchemy as sa
from pydantic_core import to_json

from service.agents import snapshots, tables
from service.errors import Conflict, Invalid, NotFound, Unavailable, quoted
from service.experience import reports
from service.experience.journal_fit import FitResult, fit_journal
from service.formats.logs import read_log
from service.formats.provenance import clipped
from service.journal import blocks
from service.journal.view import JournalView, VersionConflict
from service.learning.transitions import Transitions
from service.runtime.idempotency import IdempotencyKey
from service.runtime.locked_agent import LockedAgent, Write, check_learns
from service.runtime.paging import page
from service.runtime.store import Store
from service.schemas import limits
from service.schemas.common import Json
from service.schemas.imports import Import, ImportOptions, ImportReport, ListedImport
from service.spec.columns import Location
from service.storage import journal
from service.storage.agents import AgentRow

ATTEMPTS = 20


def add(
    store: Store, name: str, file: Path, options: ImportOptions, key: IdempotencyKey | None
) -> bytes:
    first = JournalView.of(store.database, name)
    if options.method == "fit" and not first.spec.has_fit:
        raise Invalid("an on-policy algorithm has no fit; use replay", "method")
    with file.open("rb") as upload:
        reading = read_log(upload, options, first.spec)

    def attempt(view: JournalView) -> bytes:
        if view.agent_row.id != first.agent_row.id or not view.spec.is_shaped_like(first.spec):
            raise Conflict("the agent was replaced meanwhile; try again")
        report = reports.describe(reading, options, view)
        known = _compare(view, reading.log, report)
        if options.dry_run:
            return to_json(report)
        if len(view.imports) >= limits.IMPORTS and not report.duplicate:
            detail = f"the agent has its limit of {limits.IMPORTS:,} imports; delete old ones"
            raise Conflict(detail)
        if options.method == "replay":
            return _replay(store, view, reading.log, known, report, key)
        return _fit(store, view, reading.log, options.replace, report, key)

    return _attempted(store, name, key, attempt)


def _attempted(
    store: Store, name: str, key: IdempotencyKey | None, attempt: Callable[[JournalView], bytes]
) -> bytes:
    for _ in range(ATTEMPTS):
        view = JournalView.of(store.database, name)
        try:
            return store.recall(key, view.agent_row.id) or attempt(view)
        except VersionConflict:
            continue
    raise Unavailable("other imports keep changing this agent; try again")


def _current(view: JournalView, connection: sa.Connection, agent_row: AgentRow) -> JournalView:
    """The journal of the locked agent, if only online learning has happened since `view`."""

    def basis(one: JournalView) -> object:
        return one.agent_row.id, one.agent_row.revision, one.imports, one.provenance

    now = JournalView.within(connection, agent_row)
    if basis(now) != basis(view):
        raise VersionConflict
    return now


def _compare(view: JournalView, log: Transitions, report: ImportReport) -> set[str]:
    """Tell how a log stands to the earlier ones of its method. Gives their episode ids."""
    earlier = view.fit_imports
    if report.method == "replay":
        learned = view.provenance.replayed
        earlier = {version: one for version, one in view.imports.items() if one.id in learned}
    known: set[str] = set()
    for version in earlier if log.episode_ids else ():
        known.update(view.episode_ids(version))
    report.known_episodes = len(known.intersection(log.episode_ids)) if known else 0
    for one in earlier.values():
        if one.id == report.id:
            report.duplicate, report.created_at = True, one.created_at
    if not report.duplicate:
        replaces = report.method == "fit" and report.known_episodes
        reports.warn(report, earlier.values(), _shortened(view, log) if replaces else 0)
    return known


def _shortened(view: JournalView, log: Transitions) -> int:
    """How many episodes have fewer transitions in a new log than they have in the fit."""
    lengths, count = log.episode_lengths(), 0
    for version in reversed(view.fit_imports):
        if not lengths.keys().isdisjoint(view.episode_ids(version)):
            old = view.log(version).episode_lengths()
            count += sum(lengths.pop(episode, size) < size for episode, size in old.items())
    return count


def _versions_of(view: JournalView, import_id: str) -> list[int]:
    return [version for version, one in view.imports.items() if one.id == import_id]


def _replay(
    store: Store,
    view: JournalView,
    log: Transitions,
    known: set[str],
    report: ImportReport,
    key: IdempotencyKey | None,
) -> bytes:
    """Feed the episodes that are new to the online rule."""
    if report.duplicate:
        return _unchanged(store, view, report, key)
    fresh = log.without_episodes(known).compacted()
    view.spec.check_work(len(fresh), "body")
    block = blocks.of_import(report, fresh, log.episode_ids, not view.spec.predicts)

    def write(locked: LockedAgent) -> ImportReport:
        _current(view, locked.connection, locked.agent_row)
        locked.learn(fresh, Location("transitions"), block)
        for version in _versions_of(view, report.id):  # It was sent before, and undone.
            _forget_replay(locked.connection, locked.agent_row, version)
        provenance = view.provenance.changed(replayed=[*view.provenance.replayed, report.id])
        locked.provenance = provenance
        report.applied, report.version = len(fresh), locked.version
        return report

    return store.writer.commit_alone(Write(view.agent_row.name, write, key))


def _forget_replay(connection: sa.Connection, agent_row: AgentRow, version: int) -> None:
    """Its transitions stay, as ordinary experience."""
    if journal.outlines(connection, agent_row.id, version - 1, 1)[0].transitions:
        journal.change(connection, agent_row.id, version, record=None, episode_ids=None)
    else:
        journal.delete(connection, agent_row.id, version, version)


def _unchanged(
    store: Store, view: JournalView, report: ImportReport, key: IdempotencyKey | None
) -> bytes:
    def write(connection: sa.Connection, agent_row: AgentRow) -> ImportReport:
        _current(view, connection, agent_row)
        report.version = agent_row.version
        return report

    return store.change(view.agent_row.name, key, write)


def _fit(
    store: Store,
    view: JournalView,
    log: Transitions,
    replace: bool,
    report: ImportReport,
    key: IdempotencyKey | None,
) -> bytes:
    """A duplicate is fitted again only if the table is no longer the fit of all imports.

    Or if later imports have replaced its rows, and `replace` asks for them back.
    """
    is_new, last = not report.duplicate, view.provenance.fit
    if report.duplicate and last and (lost := len(log) - last.used.get(report.id, len(log))):
        is_new = replace
        if not replace:
            report.warnings.append(
                f"later imports have replaced {lost:,} of this file's transitions; "
                "add replace=true to bring them back"
            )
    if not is_new and (_is_up_to_date(view) if _holds_only_its_fit(view) else not replace):
        return _unchanged(store, view, report, key)

    _check_refit(view, replace)
    leaving = _versions_of(view, report.id) if is_new else []
    staying = [version for version in view.fit_imports if version not in leaving]
    new = (report.id, log) if is_new else None
    result = fit_journal(store, view, staying, _live_through(view, replace), new)
    report.warnings += result.warnings
    block = blocks.of_import(report, log, log.episode_ids, not view.spec.predicts) if new else None

    def write(connection: sa.Connection, agent_row: AgentRow) -> ImportReport:
        report.snapshot = _install(
            connection, _current(view, connection, agent_row), result, replace
        )
        report.version, report.fitted = agent_row.version + 1, result.fit.transitions
        for version in leaving:
            journal.delete(connection, agent_row.id, version, version)
        if block:
            report.applied = len(log)
            journal.insert(connection, agent_row.id, [blocks.at_version(block, report.version)])
        return report

    return store.change(view.agent_row.name, key, write)


def _holds_only_its_fit(view: JournalView) -> bool:
    """Whether the table is nothing but a fit of experience that is still here."""
    if not (fit := view.provenance.fit):
        return view.updates == 0
    present = {one.id for one in view.imports.values()}
    return view.updates == fit.transitions and fit.used.keys() <= present


def _is_up_to_date(view: JournalView) -> bool:
    fit, config = view.provenance.fit, view.spec.config
    wanted = config.gamma, config.caution, {one.id for one in view.fit_imports.values()}
    return fit is not None and (fit.gamma, fit.caution, set(fit.used)) == wanted


def _check_refit(view: JournalView, replace: bool) -> None:
    check_learns(view.agent_row)
    if not (replace or _holds_only_its_fit(view)):
        raise Conflict(
            "the agent has learned from more than its fitted imports, and a fit would replace "
            "that; add replace=true, which takes a snapshot first, or use method=replay. "
            'To fit both together, follow either with POST /relearn {"method": "fit"}'
        )


def _live_through(view: JournalView, replace: bool) -> int:
    """Live experience that was fitted with the imports stays in the next fit."""
    through = view.provenance.fit.live_through if view.provenance.fit else 0
    if view.is_whole(1, through):
        return through
    if replace:
        return 0
    raise Conflict(
        "the fit includes live experience that has since been trimmed from the journal; "
        "add replace=true to take a snapshot and fit the imports alone"
    )


def _install(
    connection: sa.Connection, view: JournalView, result: FitResult, replace: bool
) -> str | None:
    """Gives the name of the snapshot, if anything was there to lose."""
    _check_refit(view, replace)
    agent_row, last, snapshot = view.agent_row, view.provenance.fit, None
    if not _holds_only_its_fit(view) or (last and last.live_through != result.fit.live_through):
        snapshot = f"before-fit-{agent_row.version}"
        snapshots.keep(connection, snapshots.packed(connection, agent_row), snapshot)

    undone = view.provenance.undone
    for version in filter(view.is_undone, view.fit_imports):  # A restore took them out.
        undone = clipped(undone, 0, version - 1) + clipped(undone, version + 1, journal.LATEST)
    pooled = {one.id for version, one in view.imports.items() if version <= result.fit.live_through}
    replayed = [one for one in view.provenance.replayed if one in pooled]
    provenance = view.provenance.changed(fit=result.fit, undone=undone, replayed=replayed)
    tables.install(connection, agent_row, result.checkpoint, provenance)
    return snapshot


def delete(
    store: Store, name: str, import_id: str, replace: bool, key: IdempotencyKey | None
) -> bytes:
    """Fits the rest again. Of a replay only the record goes: relearning can undo its effect."""

    def attempt(view: JournalView) -> bytes:
        if not (versions := _versions_of(view, import_id)):
            raise NotFound(f"{quoted(name)} has no import {quoted(import_id)}")
        version, result = versions[0], None
        if version in view.fit_imports:
            _check_refit(view, replace)
            staying = [other for other in view.fit_imports if other != version]
            result = fit_journal(store, view, staying, _live_through(view, replace))

        def write(connection: sa.Connection, agent_row: AgentRow) -> None:
            now = _current(view, connection, agent_row)
            if result:
                _install(connection, now, result, replace)
            if view.imports[version].method == "fit":
                journal.delete(connection, agent_row.id, version, version)
            else:
                _forget_replay(connection, agent_row, version)

        return store.change(name, key, write)

    return _attempted(store, name, key, attempt)


def listed(store: Store, name: str, after: int, limit: int) -> Json:
    view = JournalView.of(store.database, name)
    used = view.provenance.fit.used if view.provenance.fit else {}

    def in_fit(version: int, one: Import) -> int | None:
        if one.method == "replay":
            return None if one.id in view.provenance.replayed else 0
        return 0 if version in view.provenance.withdrawn else used.get(one.id)

    items = [
        ListedImport(**dict(one), version=version, in_fit=in_fit(version, one))
        for version, one in view.imports.items()
        if version > after
    ]
    return page(items, limit, lambda one: one.version)
