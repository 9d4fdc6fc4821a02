"""Reading values. Readers go to the database, so they see every commit and nothing else.

They fetch only the rows that they need, and those that wait together share one statement.
"""

import asyncio
from collections import defaultdict
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from pydantic_core import to_json

from service.errors import Invalid, QsteadError
from service.learning.features import FUZZY, LABELS
from service.runtime.batcher import Batcher, Reply
from service.runtime.cache import Cache
from service.runtime.values import Rows, Touched
from service.schemas import limits
from service.spec.agent_spec import AgentSpec
from service.spec.columns import labels
from service.storage import agents, checkpoints
from service.storage.database import Database

SHARED = 16  # A read of more states has a thread to itself, so that it holds up no other.


class Read(NamedTuple):
    agent: str
    states: list[Any]
    explain: bool
    single: bool  # one `state`, and not a list of `states`


class _Known(NamedTuple):
    id: int
    revision: int
    spec: AgentSpec


class Reader:
    def __init__(self, database: Database, cache_bytes: int, limit: int) -> None:
        self._database = database
        self._known = Cache[_Known](cache_bytes)
        self.lane = Batcher(self._serve, limit, "reader")

    async def submit(self, read: Read) -> bytes:
        if len(read.states) <= SHARED:
            return await self.lane.submit(read)
        with self.lane.limit:
            [reply] = await asyncio.to_thread(self._serve, [read])
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _serve(self, reads: list[Read]) -> list[Reply]:
        by_agent = defaultdict(list)
        for read in reads:
            by_agent[read.agent].append(read)
        with self._database.connect() as connection:
            replies = {
                name: iter(self._serve_agent(connection, group)) for name, group in by_agent.items()
            }
        return [next(replies[read.agent]) for read in reads]

    def _serve_agent(self, connection: sa.Connection, reads: list[Read]) -> list[Reply]:
        """If one read is refused, each is served by itself."""
        try:
            return self._answer_freshly(connection, reads)
        except QsteadError as error:
            if len(reads) == 1:
                return [error]
            return [self._serve_agent(connection, [read])[0] for read in reads]

    def _answer_freshly(self, connection: sa.Connection, reads: list[Read]) -> list[Reply]:
        """Tries the settings last seen, which the statement that reads the cells confirms."""
        name = reads[0].agent
        if known := self._known.get(name):
            with suppress(Invalid):
                if replies := _answer(connection, known, reads):
                    return replies
        with self._database.read() as snapshot:
            agent_row = agents.get(snapshot, name)
            if not known or (known.id, known.revision) != (agent_row.id, agent_row.revision):
                known = _Known(
                    agent_row.id,
                    agent_row.revision,
                    AgentSpec(agents.config(snapshot, agent_row.id)),
                )
                self._known.put(name, known, known.spec.footprint)
            return _answer(snapshot, known, reads)


def _answer(connection: sa.Connection, known: _Known, reads: list[Read]) -> list[Reply]:
    """No replies if the agent's settings have changed."""
    spec, space = known.spec, known.spec.space
    states = [state for read in reads for state in read.states]
    field = "state" if reads[0].single else "states[{}]"
    explain = any(read.explain for read in reads)
    if explain and space.kind != FUZZY:
        raise Invalid("is only for fql agents", "explain")
    each = space.firing * spec.columns if explain else max(space.firing, spec.columns)
    if len(states) * each > limits.REPLY_VALUES:
        raise Invalid(f"ask for at most {limits.REPLY_VALUES // each:,} at a time", "states")

    touched: Touched
    if space.kind == LABELS:
        texts, positions = labels(states, field)
        found = checkpoints.excerpt(connection, known.id, texts)
        if not found or found.revision != known.revision:
            return []
        numbers = np.array([found.numbers.get(text, -1) for text in texts], np.int64)
        touched, weights = numbers.take(positions).reshape(-1, 1), np.ones((len(states), 1))
    else:
        touched, weights = space.fire(space.points(states, field))
        found = checkpoints.excerpt(connection, known.id, np.unique(touched).tolist())
        if not found or found.revision != known.revision:
            return []

    rows = Rows.of(spec, found, touched)
    results = rows.values(states, touched, weights, found.version)
    replies: list[Reply] = []
    at = 0
    for read in reads:
        mine = results[at : at + len(read.states)]
        if read.explain:
            for i, result in enumerate(mine, at):
                result["rules"] = rows.fired(touched[i], weights[i])
        replies.append(
            to_json(mine[0] if read.single else {"version": found.version, "results": mine})
        )
        at += len(read.states)
    return replies
