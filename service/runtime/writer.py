"""Group commit: learning requests that wait together share one transaction."""

import time
from collections import defaultdict
from functools import partial

import sqlalchemy as sa

from service.errors import QsteadError
from service.runtime.batcher import Batcher, Reply
from service.runtime.cache import Cache
from service.runtime.loaded_agent import LoadedAgent
from service.runtime.locked_agent import LockedAgent, Write
from service.settings import Settings
from service.storage import agents
from service.storage.database import Database

POSTGRES_LANES = 4  # Transactions at once, each for its own agents. SQLite has room for one.
GROUP_SECONDS = 0.1  # After so long, a group commits and leaves the rest to the next.


class _RollBack(Exception):
    """A write failed after it began to change its agent, so its group must start again."""


class Writer:
    def __init__(self, database: Database, cache: Cache[LoadedAgent], settings: Settings) -> None:
        self._database, self._cache = database, cache
        self._keeps_journal, limit = settings.journal_limit > 0, settings.queue_limit
        count = 1 if database.is_sqlite else POSTGRES_LANES
        self.lanes = [Batcher(self._serve, limit, "writer") for _ in range(count)]

    async def submit(self, write: Write) -> bytes:
        """The reply, once the write is committed."""
        return await self.lanes[hash(write.agent) % len(self.lanes)].submit(write)

    def commit_alone(self, write: Write) -> bytes:
        """The same from a thread, in a transaction that no other write shares."""
        [reply] = self._serve([write])
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _serve(self, writes: list[Write]) -> list[Reply]:
        failed: dict[int, Exception] = {}
        while True:
            try:
                with self._database.write() as connection:
                    locked_agents, replies = self._stage(connection, writes, failed)
            except _RollBack:
                continue
            for locked in locked_agents:
                locked.release()
            return replies

    def _stage(
        self, connection: sa.Connection, writes: list[Write], failed: dict[int, Exception]
    ) -> tuple[list[LockedAgent], list[Reply]]:
        by_agent = defaultdict(list)
        for write in writes:
            by_agent[write.agent].append(write)
        locked_agents = {
            name: LockedAgent(
                connection, agent_row, by_agent[name], self._cache, self._keeps_journal
            )
            for name, agent_row in agents.find(connection, list(by_agent), lock=True).items()
        }
        deadline = time.monotonic() + GROUP_SECONDS
        replies: list[Reply] = []
        for i, write in enumerate(writes):
            if replies and time.monotonic() > deadline:
                break
            if i in failed or not (locked := locked_agents.get(write.agent)):
                replies.append(failed.get(i) or agents.missing(write.agent))
                continue
            version = locked.version
            try:
                replies.append(locked.answered.once(write.key, partial(write.apply, locked)))
            except sa.exc.SQLAlchemyError:
                raise
            except Exception as error:
                if locked.version != version or not isinstance(error, QsteadError):
                    failed[i] = error
                    raise _RollBack from error
                replies.append(error)
        for locked in locked_agents.values():
            locked.save()
        return list(locked_agents.values()), replies
