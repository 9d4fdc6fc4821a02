"""Decisions that wait for their outcomes, and those lately settled."""

import time
from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from service.storage import agents, tables
from service.storage.agents import AgentRow
from service.storage.sql import run, upsert


class StoredDecision(NamedTuple):
    number: int
    token: str
    status: str  # pending, learned or void; whether it has expired is read off the clock
    expires_at: float  # once it is learned, when it was
    record: str  # JSON


_SELECT = f"SELECT {', '.join(StoredDecision._fields)} FROM decisions WHERE agent_id = ?"
_WITH_STATUS = {
    "pending": "AND status = 'pending' AND expires_at > ?",
    "expired": "AND status = 'pending' AND expires_at <= ?",
    "learned": "AND status = 'learned'",
    "void": "AND status = 'void'",
}


def clock(agent: AgentRow) -> float:
    """The time by which decisions expire. It stands still while the agent cannot learn."""
    return agent.paused_at or time.time()


def find(connection: sa.Connection, agent_id: int, numbers: list[int]) -> dict[int, StoredDecision]:
    if not numbers:
        return {}
    rows = run(connection, f"{_SELECT} AND number IN (?)", agent_id, numbers)
    return {row[0]: StoredDecision(*row) for row in rows.all()}


def after(
    connection: sa.Connection, agent: AgentRow, status: str, number: int, limit: int
) -> list[StoredDecision]:
    sql = f"{_SELECT} {_WITH_STATUS[status]} AND number > ? ORDER BY number LIMIT ?"
    now = [clock(agent)] * _WITH_STATUS[status].count("?")
    return [StoredDecision(*row) for row in run(connection, sql, agent.id, *now, number, limit)]


def save(connection: sa.Connection, agent_id: int, decisions: Collection[StoredDecision]) -> None:
    if decisions:
        columns = dict(zip(StoredDecision._fields, zip(*decisions, strict=True), strict=True))
        upsert(connection, tables.decisions, agent_id, **columns)


def void(connection: sa.Connection, agent_id: int) -> None:
    sql = "UPDATE decisions SET status = 'void' WHERE agent_id = ? AND status = 'pending'"
    run(connection, sql, agent_id)


def pause(connection: sa.Connection, agent: AgentRow) -> None:
    agents.change(connection, agent.id, paused_at=clock(agent))


def resume(connection: sa.Connection, agent: AgentRow) -> None:
    """Give pending decisions back the time for which the agent was paused."""
    if agent.paused_at:
        sql = """UPDATE decisions SET expires_at = expires_at + ?
            WHERE agent_id = ? AND status = 'pending' AND expires_at > ?"""
        run(connection, sql, time.time() - agent.paused_at, agent.id, agent.paused_at)
        agents.change(connection, agent.id, paused_at=None)


def prune(connection: sa.Connection, before: float, limit: int) -> int:
    """Delete those that ended `before` a time, but none that waits for a paused agent."""
    sql = """DELETE FROM decisions WHERE (agent_id, number) IN (
        SELECT d.agent_id, d.number FROM decisions d JOIN agents g ON g.id = d.agent_id
        WHERE d.expires_at < ?
        AND (d.status <> 'pending' OR d.expires_at <= coalesce(g.paused_at, ?)) LIMIT ?)"""
    return run(connection, sql, before, before, limit).rowcount


def crowded(connection: sa.Connection, most: int) -> list[tuple[int, int]]:
    """The agents that have made over `most` decisions, each with the last that is one too many."""
    sql = "SELECT id, decisions - ? FROM agents WHERE decisions > ?"
    return [(agent_id, last) for agent_id, last in run(connection, sql, most, most)]


def drop_oldest(connection: sa.Connection, agent_id: int, last: int, limit: int) -> int:
    sql = """DELETE FROM decisions WHERE agent_id = ? AND number IN
        (SELECT number FROM decisions WHERE agent_id = ? AND number <= ? ORDER BY number LIMIT ?)"""
    return run(connection, sql, agent_id, agent_id, last, limit).rowcount
