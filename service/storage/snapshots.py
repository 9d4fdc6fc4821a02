"""Named copies of what an agent had learned."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from service.storage.sql import Row
from service.storage.tables import snapshots


def _one(agent_id: int, name: str) -> sa.ColumnElement[bool]:
    return (snapshots.c.agent_id == agent_id) & (snapshots.c.name == name)


def listed(connection: sa.Connection, agent_id: int) -> Sequence[Row]:
    """Without their archives, oldest first."""
    query = sa.select(*snapshots.c["name", "version", "updates", "created_at"])
    query = query.where(snapshots.c.agent_id == agent_id).order_by("created_at", "name")
    return connection.execute(query).all()


def get(connection: sa.Connection, agent_id: int, name: str) -> Row | None:
    return connection.execute(snapshots.select().where(_one(agent_id, name))).first()


def insert(connection: sa.Connection, agent_id: int, **values: Any) -> None:
    connection.execute(snapshots.insert().values(agent_id=agent_id, **values))


def delete(connection: sa.Connection, agent_id: int, name: str) -> bool:
    return connection.execute(snapshots.delete().where(_one(agent_id, name))).rowcount > 0
