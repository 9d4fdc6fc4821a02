"""Imported logs. Each is known by the version of its agent that it made."""

from typing import Literal, NamedTuple

import sqlalchemy as sa

from service.schemas.imports import Import
from service.storage.sql import run
from service.storage.tables import imports


class StoredImport(NamedTuple):
    version: int
    record: Import
    episodes: bytes
    steps: bytes  # empty for a replay


def whole(connection: sa.Connection, agent_id: int) -> list[StoredImport]:
    sql = "SELECT version, record, episodes, steps FROM imports WHERE agent_id = ? ORDER BY version"
    rows = run(connection, sql, agent_id)
    return [
        StoredImport(version, Import.model_validate_json(text), *rest)
        for version, text, *rest in rows
    ]


def listed(connection: sa.Connection, agent_id: int) -> dict[int, Import]:
    """Oldest first."""
    sql = "SELECT version, record FROM imports WHERE agent_id = ? ORDER BY version"
    rows = run(connection, sql, agent_id).all()
    return {version: Import.model_validate_json(record) for version, record in rows}


def blob(
    connection: sa.Connection, agent_id: int, version: int, which: Literal["episodes", "steps"]
) -> bytes | None:
    where = imports.c.agent_id == agent_id, imports.c.version == version
    data: bytes | None = connection.scalar(sa.select(imports.c[which]).where(*where))
    return data


def insert(connection: sa.Connection, agent_id: int, one: StoredImport) -> None:
    text = one.record.model_dump_json(include=set(Import.model_fields))
    connection.execute(
        imports.insert().values(one._asdict() | {"record": text, "agent_id": agent_id})
    )


def delete(connection: sa.Connection, agent_id: int, versions: list[int]) -> None:
    connection.execute(
        imports.delete().where(imports.c.agent_id == agent_id, imports.c.version.in_(versions))
    )
