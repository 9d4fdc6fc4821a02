"""The file that moves an agent between servers, with its snapshots and its journal."""

from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import BaseModel, Field
from pydantic_core import from_json, to_json

from service.agents import archive_validation, journal_validation, lifecycle, snapshots
from service.agents.lifecycle import History
from service.formats import archive
from service.journal import released_imports, upkeep
from service.runtime.idempotency import IdempotencyKey
from service.runtime.store import Store
from service.schemas import limits
from service.schemas.agents import AgentInfo, Snapshot
from service.schemas.common import Whole
from service.storage import agents
from service.storage import snapshots as stored_snapshots
from service.storage.journal import Block

LIVE_BYTES = 256 * 2**20  # of the journal, apart from fitted imports, so that the file can be sent


class _Contents(BaseModel):
    """What an archive holds beside the agent's checkpoint."""

    version: Whole
    decisions: Whole
    snapshots: Annotated[list[Snapshot], Field(max_length=limits.SNAPSHOTS)]
    trimmed_through: Whole = 0
    # Each block's versions, transitions, times and any import's record.
    journal: list[tuple[Whole, Whole, Whole, Whole, Whole, str | None]] = []


def export(store: Store, name: str) -> bytes:
    with store.database.read() as connection:
        agent_row = agents.get(connection, name)
        config, checkpoint, _ = snapshots.read(connection, agent_row)
        entries = archive.entries_of(config, checkpoint)
        rows = stored_snapshots.listed(connection, agent_row.id)
        for i, row in enumerate(rows):
            found = stored_snapshots.get(connection, agent_row.id, row.name)
            entries[f"snapshots/{i}.zip"] = found.archive if found else b""
        history = _within_bounds(History.of(connection, agent_row))
    for i, block in enumerate(history.blocks):
        entries[f"journal/{i}.zst"] = block.data or b""
        if block.episode_ids:
            entries[f"journal/{i}.episodes.zst"] = block.episode_ids
    contents = _Contents(
        version=history.version,
        decisions=agent_row.decisions,
        snapshots=[Snapshot.model_validate(row._asdict()) for row in rows],
        trimmed_through=history.trimmed_through,
        journal=[(*block[:5], block.record) for block in history.blocks],
    )
    return archive.pack(entries | {"head.json": to_json(contents)})


def _within_bounds(history: History) -> History:
    """With the oldest live experience trimmed, if there is too much of it."""
    blocks, through, size = [], history.trimmed_through, 0
    for block in reversed(history.blocks):
        kept: Block | None = block
        if block.data and upkeep.is_trimmable(block):
            size += len(block.data)
            if size > LIVE_BYTES:
                kept, through = upkeep.trimmed(block), max(through, block.last_version)
        if kept:
            blocks.append(kept)
    return history._replace(blocks=blocks[::-1], trimmed_through=through)


def load(store: Store, name: str, data: bytes, key: IdempotencyKey | None) -> bytes:
    entries = archive.unpack(data)
    made = archive_validation.draft(store, entries)
    with archive.reading():
        contents = _Contents.model_validate_json(entries["head.json"])
        kept = {
            one.name: (one, entries[f"snapshots/{i}.zip"])
            for i, one in enumerate(contents.snapshots)
        }
        for one, packed in kept.values():
            archive_validation.require(one.version <= contents.version)
            then = archive_validation.draft(store, archive.unpack(packed), made.spec)
            journal_validation.check_provenance(then.checkpoint, contents.version)
        journal_validation.check_provenance(made.checkpoint, contents.version)
        blocks = _blocks(entries, contents, has_actions=not made.spec.predicts)
        history = History(contents.version, contents.trimmed_through, [], blocks)
        history = journal_validation.checked(history, made.spec)

    def write(connection: sa.Connection) -> AgentInfo:
        agent_row = lifecycle.add(connection, name, made, history)
        agents.change(connection, agent_row.id, decisions=contents.decisions)
        for one, packed in kept.values():
            values: dict[str, Any] = one.model_dump() | {"created_at": one.created_at.timestamp()}
            stored_snapshots.insert(connection, agent_row.id, archive=packed, **values)
        return lifecycle.info(connection, agent_row)

    return store.change_catalog(key, write)


def _blocks(entries: archive.Entries, contents: _Contents, has_actions: bool) -> list[Block]:
    """Their summaries of rewards are left empty."""
    blocks = [
        Block(
            *outline[:5],
            rewards="[]",
            record=outline[5],
            episode_ids=entries.get(f"journal/{i}.episodes.zst"),
            data=entries[f"journal/{i}.zst"] or None,
        )
        for i, outline in enumerate(contents.journal)
    ]
    format_1_imports = from_json(entries["head.json"]).get("imports", ())
    for version, record in format_1_imports:
        files = entries[f"imports/{version}/episodes.zip"], entries[f"imports/{version}/steps.zip"]
        blocks.append(released_imports.block_of(version, to_json(record), *files, has_actions))
    return blocks
