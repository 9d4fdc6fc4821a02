"""Copies of an agent: snapshots, clones, and the file that moves one between servers."""

import time
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import BaseModel, Field
from pydantic_core import to_json

from service.agents import archive_validation, lifecycle
from service.agents.lifecycle import Draft
from service.errors import Conflict, NotFound, quoted
from service.formats import archive
from service.runtime.idempotency import IdempotencyKey
from service.runtime.paging import page
from service.runtime.store import Store
from service.schemas import limits
from service.schemas.agents import AgentInfo, Clone, Named, Snapshot
from service.schemas.imports import Import
from service.spec.agent_spec import AgentSpec
from service.storage import agents, imports, snapshots
from service.storage.agents import AgentRow
from service.storage.imports import StoredImport


def snapshot(store: Store, name: str, asked: Named, key: IdempotencyKey | None) -> bytes:
    """The table is read and packed before the agent is locked, so that learning goes on."""
    with store.database.read() as connection:
        seen = agents.get(connection, name)
        config, checkpoint = lifecycle.stored(connection, seen)
    packed = archive.pack(archive.entries_of(config, checkpoint))

    def write(connection: sa.Connection, agent_row: AgentRow) -> Snapshot:
        if agent_row.id != seen.id:
            raise Conflict("the agent was replaced meanwhile; try again")
        return keep(connection, seen, asked.name, packed, checkpoint.counters["updates"])

    return store.change(name, key, write)


def keep(
    connection: sa.Connection, agent_row: AgentRow, name: str, packed: bytes, updates: int
) -> Snapshot:
    taken = [row.name for row in snapshots.listed(connection, agent_row.id)]
    if name in taken:
        raise Conflict(f"{quoted(name)} is taken; choose another, or delete that snapshot", "name")
    if len(taken) >= limits.SNAPSHOTS:
        raise Conflict(f"the agent has its limit of {limits.SNAPSHOTS} snapshots; delete one")
    about = {
        "name": name,
        "version": agent_row.version,
        "updates": updates,
        "created_at": time.time(),
    }
    snapshots.insert(connection, agent_row.id, archive=packed, **about)
    return Snapshot.model_validate(about)


def listed(store: Store, name: str, after: int, limit: int) -> dict[str, Any]:
    with store.database.read() as connection:
        rows = snapshots.listed(connection, agents.get(connection, name).id)
    items = [Snapshot.model_validate(row._asdict()) for row in rows[after:]]
    return page(items, limit, lambda _: after + limit)


def restore(store: Store, name: str, snapshot: str, key: IdempotencyKey | None) -> bytes:
    """Brings back what was learned. The settings stay as they are, `frozen` among them."""

    def write(connection: sa.Connection, agent_row: AgentRow) -> AgentInfo:
        lifecycle.replace(
            connection, agent_row, lifecycle.stored(connection, agent_row, snapshot)[1]
        )
        return lifecycle.info(connection, agent_row)

    return store.change(name, key, write)


def forget(store: Store, name: str, snapshot: str, key: IdempotencyKey | None) -> bytes:
    def write(connection: sa.Connection, agent_row: AgentRow) -> None:
        if not snapshots.delete(connection, agent_row.id, snapshot):
            raise NotFound(f"{quoted(name)} has no snapshot {quoted(snapshot)}")

    return store.change(name, key, write)


def clone(store: Store, name: str, asked: Clone, key: IdempotencyKey | None) -> bytes:
    """It begins at its source's version, since imports are ordered by the versions they made."""
    if reply := store.recall(key):
        return reply
    with store.database.read() as connection:
        source = agents.get(connection, name)
        config, checkpoint = lifecycle.stored(connection, source, asked.snapshot)
        logs = imports.whole(connection, source.id)
    made = Draft(AgentSpec(config), checkpoint)

    def write(connection: sa.Connection) -> AgentInfo:
        return lifecycle.info(connection, _add(connection, asked.name, made, source.version, logs))

    return store.change_catalog(key, write)


def _add(
    connection: sa.Connection, name: str, made: Draft, version: int, logs: list[StoredImport]
) -> AgentRow:
    agent_row = lifecycle.add(connection, name, made)
    agents.change(connection, agent_row.id, version=version)
    for one in logs:
        imports.insert(connection, agent_row.id, one)
    return agent_row


Count = Annotated[int, Field(strict=True, ge=0, lt=2**53)]


class _Contents(BaseModel):
    """What an archive holds beside the agent's checkpoint."""

    version: Count
    decisions: Count
    snapshots: list[Snapshot] = Field(max_length=limits.SNAPSHOTS)
    imports: list[tuple[Count, Import]] = Field(max_length=limits.IMPORTS)


def export(store: Store, name: str) -> bytes:
    with store.database.read() as connection:
        agent_row = agents.get(connection, name)
        entries = archive.entries_of(*lifecycle.stored(connection, agent_row))
        rows, logs = (
            snapshots.listed(connection, agent_row.id),
            imports.whole(connection, agent_row.id),
        )
        for i, row in enumerate(rows):
            entries[f"snapshots/{i}.zip"] = (
                snapshots.archive(connection, agent_row.id, row.name) or b""
            )
    for one in logs:
        entries[f"imports/{one.version}/episodes.zip"] = one.episodes
        entries[f"imports/{one.version}/steps.zip"] = one.steps
    contents = _Contents(
        version=agent_row.version,
        decisions=agent_row.decisions,
        snapshots=[Snapshot.model_validate(row._asdict()) for row in rows],
        imports=[(one.version, one.record) for one in logs],
    )
    return archive.pack(entries | {"head.json": to_json(contents)})


def load(store: Store, name: str, data: bytes, key: IdempotencyKey | None) -> bytes:
    entries = archive.unpack(data)
    made = archive_validation.draft(store, entries)
    with archive.reading():
        contents = _Contents.model_validate_json(entries["head.json"])
        kept = {
            one.name: (one, entries[f"snapshots/{i}.zip"])
            for i, one in enumerate(contents.snapshots)
        }
        for _, packed in kept.values():
            archive_validation.draft(store, archive.unpack(packed), made.spec.config)
        logs = [
            StoredImport(
                at, one, entries[f"imports/{at}/episodes.zip"], entries[f"imports/{at}/steps.zip"]
            )
            for at, one in dict(contents.imports).items()
        ]
        for log in logs:
            archive_validation.require(log.version <= contents.version)
            archive_validation.check_import(made.spec, log)

    def write(connection: sa.Connection) -> AgentInfo:
        agent_row = _add(connection, name, made, contents.version, logs)
        agents.change(connection, agent_row.id, decisions=contents.decisions)
        for one, packed in kept.values():
            values = one.model_dump() | {"created_at": one.created_at.timestamp()}
            snapshots.insert(connection, agent_row.id, archive=packed, **values)
        return lifecycle.info(connection, agent_row)

    return store.change_catalog(key, write)
