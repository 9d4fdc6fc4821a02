"""The replies that idempotency keys stand for."""

import time
from typing import NamedTuple

import sqlalchemy as sa

from service.storage import tables
from service.storage.sql import insert, run


class Receipt(NamedTuple):
    request: str  # a digest
    reply: bytes


def find(connection: sa.Connection, agent_id: int, scopes: list[str]) -> dict[str, Receipt]:
    if not scopes:
        return {}
    sql = "SELECT scope, request, reply FROM receipts WHERE agent_id = ? AND scope IN (?)"
    rows = run(connection, sql, agent_id, scopes).all()
    return {scope: Receipt(request, reply) for scope, request, reply in rows}


def save(connection: sa.Connection, agent_id: int, receipts: dict[str, Receipt]) -> None:
    insert(
        connection,
        tables.receipts,
        agent_id,
        scope=list(receipts),
        request=[receipt.request for receipt in receipts.values()],
        reply=[receipt.reply for receipt in receipts.values()],
        created_at=[time.time()] * len(receipts),
    )


def prune(connection: sa.Connection, before: float, limit: int) -> int:
    sql = """DELETE FROM receipts WHERE (agent_id, scope) IN
        (SELECT agent_id, scope FROM receipts WHERE created_at < ? LIMIT ?)"""
    return run(connection, sql, before, limit).rowcount
