"""What agents have learned: states, cells, parts and episodes."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from pydantic_core import to_json

from service.learning.checkpoint import Cells, Checkpoint, Episodes, States
from service.storage import agents, tables
from service.storage.database import is_sqlite
from service.storage.sql import columns_of, insert, run, upsert


class Excerpt(NamedTuple):
    """Some of an agent's cells, all of one version."""

    revision: int
    version: int
    initial_value: float
    ceiling: float
    tried_only: bool
    numbers: dict[str, int]  # of the states asked for by label that exist
    cells: Cells


_EXCERPT = (
    "SELECT g.revision, g.version, g.initial_value, g.ceiling, g.tried_only, {} WHERE g.id = ?"
)
_BY_LABEL = _EXCERPT.format("""s.label, s.number, c.action, c.value, c.visits FROM agents g
    LEFT JOIN states s {} ON s.agent_id = g.id AND s.label IN (?)
    LEFT JOIN cells c ON c.agent_id = s.agent_id AND c.state = s.number""")
_BY_NUMBER = _EXCERPT.format("""NULL, c.state, c.action, c.value, c.visits FROM agents g
    LEFT JOIN cells c ON c.agent_id = g.id AND c.state IN (?)""")
_CELLS = "SELECT state, action, value, visits FROM cells WHERE agent_id = ?"
_PAGE = 20_000


def excerpt(
    connection: sa.Connection, agent_id: int, states: list[str] | list[int]
) -> Excerpt | None:
    """The cells of states given by label or by number, in one statement. None if no agent."""
    sql = _BY_NUMBER
    if states and isinstance(states[0], str):
        sql = _BY_LABEL.format("INDEXED BY states_by_label" * is_sqlite(connection))
    rows = run(connection, sql, states, agent_id).all()
    if not rows:
        return None
    revision, version, initial_value, ceiling, tried_only = rows[0][:5]
    numbers = {row[5]: row[6] for row in rows if row[5] is not None}
    cells = _cells([row[6:] for row in rows if row[7] is not None])
    return Excerpt(revision, version, initial_value, ceiling, bool(tried_only), numbers, cells)


def _cells(rows: Sequence[Sequence[Any]]) -> Cells:
    numbers = np.fromiter(chain.from_iterable(rows), np.float64, 4 * len(rows))
    state, action, value, visits = numbers.reshape(-1, 4).T
    return Cells(state.astype(np.int64), action.astype(np.int64), value, visits)


def read_cells(connection: sa.Connection, agent_id: int) -> Cells:
    """All of them, in order. They are fetched in pages, since rows are far larger than arrays."""
    sql = f"{_CELLS} AND (state, action) > (?, ?) ORDER BY state, action LIMIT {_PAGE}"
    pages = [_cells(run(connection, sql, agent_id, -1, -1).all())]
    while len((last := pages[-1]).state) == _PAGE:
        after = int(last.state[-1]), int(last.action[-1])
        pages.append(_cells(run(connection, sql, agent_id, *after).all()))
    return Cells(*map(np.concatenate, zip(*pages, strict=True)))


def read_states(connection: sa.Connection, agent_id: int) -> States:
    sql = "SELECT number, label FROM states WHERE agent_id = ? ORDER BY number"
    numbers, labels = columns_of(run(connection, sql, agent_id))
    return States(np.array(numbers, np.int64), labels)


def read_parts(connection: sa.Connection, agent_id: int) -> dict[str, bytes | None]:
    sql = "SELECT name, data FROM parts WHERE agent_id = ? ORDER BY name"
    return dict(map(tuple, run(connection, sql, agent_id).all()))


def part_names(connection: sa.Connection, agent_id: int, prefix: str) -> set[str]:
    """Those that begin with `prefix`, without it."""
    sql = "SELECT name FROM parts WHERE agent_id = ? AND name LIKE ?"
    return {name.removeprefix(prefix) for (name,) in run(connection, sql, agent_id, f"{prefix}%")}


def read_episodes(
    connection: sa.Connection, agent_id: int, after: int = 0, limit: int = 2**62
) -> Episodes:
    sql = """SELECT episode, total_reward, steps FROM episodes
        WHERE agent_id = ? AND episode > ? ORDER BY episode LIMIT ?"""
    episode, total, steps = columns_of(run(connection, sql, agent_id, after, limit))
    return Episodes(np.array(episode, np.int64), np.array(total, float), np.array(steps, np.int64))


def read(connection: sa.Connection, agent_id: int) -> Checkpoint:
    return Checkpoint(
        *agents.progress(connection, agent_id),
        read_states(connection, agent_id),
        read_cells(connection, agent_id),
        read_episodes(connection, agent_id),
        read_parts(connection, agent_id),
    )


def save(
    connection: sa.Connection, agent_id: int, version: int, changes: Checkpoint, whole: bool = False
) -> None:
    """Add changes to what is there, or a `whole` checkpoint where there is nothing."""
    insert(connection, tables.states, agent_id, **changes.states._asdict())
    (insert if whole else upsert)(connection, tables.cells, agent_id, **changes.cells._asdict())
    insert(connection, tables.episodes, agent_id, **changes.episodes._asdict())
    kept = {name: data for name, data in changes.parts.items() if data is not None}
    upsert(connection, tables.parts, agent_id, name=list(kept), data=list(kept.values()))
    if ended := [name for name in changes.parts if name not in kept]:
        run(connection, "DELETE FROM parts WHERE agent_id = ? AND name IN (?)", agent_id, ended)
    agents.change(
        connection,
        agent_id,
        version=version,
        progress=to_json(changes.progress).decode(),
        initial_value=changes.progress["initial_value"],
        ceiling=changes.progress["ceiling"],
        tried_only=changes.tried_only,
    )


def erase(connection: sa.Connection, agent_id: int) -> None:
    for table in tables.states, tables.cells, tables.episodes, tables.parts:
        connection.execute(table.delete().where(table.c.agent_id == agent_id))


def erase_traces(connection: sa.Connection, agent_id: int) -> None:
    run(connection, "DELETE FROM parts WHERE agent_id = ? AND name LIKE ?", agent_id, "trace/%")


def states_after(
    connection: sa.Connection, agent_id: int, after: int, search: str, tried: bool, limit: int
) -> States:
    """A page of states whose text holds `search`, in any case; if `tried`, only visited ones."""
    states, cells = tables.states.c, tables.cells.c
    query = sa.select(states.number, states.label).where(states.agent_id == agent_id)
    if search:
        query = query.where(states.label.icontains(search, autoescape=True))
    if tried:
        same = cells.agent_id == states.agent_id, cells.state == states.number
        query = query.where(sa.exists().where(*same, cells.visits > 0))
    query = query.where(states.number > after).order_by(states.number).limit(limit)
    numbers, labels = columns_of(connection.execute(query))
    return States(np.array(numbers, np.int64), labels)


def mean_returns(connection: sa.Connection, agent_id: int, last: int, width: int) -> list[float]:
    """The mean return of each stretch of `width` episodes, up to episode `last`."""
    sql = """SELECT (episode - 1) / ? AS stretch, avg(total_reward) FROM episodes
        WHERE agent_id = ? AND episode <= ? GROUP BY stretch ORDER BY stretch"""
    return [mean for _, mean in run(connection, sql, width, agent_id, last)]
