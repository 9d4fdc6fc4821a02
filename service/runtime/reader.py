"""Batched reads. Readers go to the database, so they see every commit and nothing else.

They fetch only the rows that they need, and those that wait together share one statement.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import sqlalchemy as sa

from service.errors import Invalid, QsteadError
from service.runtime.batcher import Batcher, Reply
from service.runtime.cache import Cache
from service.spec.agent_spec import AgentSpec
from service.storage import agents
from service.storage.database import Database


class KnownAgent(NamedTuple):
    """An agent's settings as they were last seen."""

    id: int
    revision: int
    spec: AgentSpec

    @property
    def footprint(self) -> int:
        return self.spec.footprint


class SettingsChanged(Exception):
    """The agent is no longer as it was known."""


class Read(NamedTuple):
    agent: str
    answer: Callable[[sa.Connection, KnownAgent, list[Any]], list[bytes]]  # for several requests
    request: Any


class Reader:
    def __init__(self, database: Database, cache_bytes: int, limit: int) -> None:
        self._database = database
        self._known = Cache[KnownAgent](cache_bytes)
        self.lane = Batcher(self._serve, limit, "reader")

    async def submit(self, read: Read, is_large: bool) -> bytes:
        """A large read has a thread to itself, so that it holds up no other."""
        if not is_large:
            return await self.lane.submit(read)
        with self.lane.limit:
            [reply] = await asyncio.to_thread(self._serve, [read])
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _serve(self, reads: list[Read]) -> list[Reply]:
        alike = defaultdict(list)
        for read in reads:
            alike[read.agent, read.answer].append(read)
        with self._database.connect() as connection:
            replies = {
                kind: iter(self._serve_alike(connection, group)) for kind, group in alike.items()
            }
        return [next(replies[read.agent, read.answer]) for read in reads]

    def _serve_alike(self, connection: sa.Connection, reads: list[Read]) -> list[Reply]:
        """If one read is refused, each is served by itself."""
        try:
            return [*self._answer(connection, reads)]
        except QsteadError as error:
            if len(reads) == 1:
                return [error]
            return [self._serve_alike(connection, [read])[0] for read in reads]

    def _answer(self, connection: sa.Connection, reads: list[Read]) -> list[bytes]:
        """Tries the settings last seen, which the statement that reads the cells confirms."""
        name, answer, requests = reads[0].agent, reads[0].answer, [read.request for read in reads]
        if known := self._known.get(name):
            with suppress(Invalid, SettingsChanged):
                return answer(connection, known, requests)
        with self._database.read() as transaction:
            agent_row = agents.get(transaction, name)
            if not known or (known.id, known.revision) != (agent_row.id, agent_row.revision):
                spec = AgentSpec(agents.config(transaction, agent_row.id))
                known = KnownAgent(agent_row.id, agent_row.revision, spec)
                self._known.put(name, known)
            return answer(transaction, known, requests)
