"""Group commit: learning requests that wait together share one transaction."""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import sqlalchemy as sa

from service.errors import Conflict, QsteadError
from service.storage import agents, decisions, images
from service.storage.agents import Head
from service.storage.database import Database
from service.training.agent import Agent
from service.training.batcher import Batcher, Reply
from service.training.cache import Cache
from service.training.idempotency import Key, Ledger

POSTGRES_LANES = 4  # Transactions at once, each for its own agents. SQLite has room for one.
GROUP_SECONDS = 0.1  # After so long, a group commits and leaves the rest to the next.


class Write(NamedTuple):
    agent: str
    apply: Callable[["Session"], object]  # It gives the reply.
    key: Key | None
    decision: int | None = None  # to have at hand


class Session:
    """One locked agent within a transaction."""

    def __init__(
        self, connection: sa.Connection, head: Head, writes: list[Write], cache: Cache[Agent]
    ) -> None:
        self.connection, self.head, self._cache = connection, head, cache
        self.version, self.decided = head.version, head.decisions
        self.ledger = Ledger(connection, head.id, [write.key for write in writes])
        wanted = [write.decision for write in writes if write.decision is not None]
        self.decisions = decisions.find(connection, head.id, wanted)
        self._unsaved: dict[int, decisions.Stored] = {}

    @cached_property
    def agent(self) -> Agent:
        agent = self._cache.take(self.head.id)
        if agent is None or agent.version != self.head.version:
            agent = Agent.load(self.connection, self.head)
        agent.attach(self.connection, self.head)
        return agent

    def raise_version(self) -> None:
        """Call this after all checks and before any change to the agent."""
        check_learns(self.head)
        self.version += 1

    def keep(self, decision: decisions.Stored) -> None:
        self.decisions[decision.number] = self._unsaved[decision.number] = decision

    def save(self) -> None:
        if self.version != self.head.version:
            images.save(self.connection, self.head.id, self.version, self.agent.take_changes())
        if self.decided != self.head.decisions:
            agents.change(self.connection, self.head.id, decisions=self.decided)
        decisions.save(self.connection, self.head.id, self._unsaved.values())
        self.ledger.save()

    def release(self) -> None:
        """Once the transaction is committed."""
        if agent := vars(self).get("agent"):
            agent.version, agent.fetch = self.version, None
            self._cache.put(self.head.id, agent, agent.footprint)


def check_idle(head: Head) -> None:
    if head.active_run:
        run = f"/v1/runs/{head.active_run}"
        raise Conflict(f"the agent is in a run; wait for {run} or POST {run}/cancel")


def check_learns(head: Head) -> None:
    check_idle(head)
    if head.paused_at:
        raise Conflict('the agent is frozen; PATCH it with {"frozen": false} to let it learn')


class _Spoiled(Exception):
    """A write failed after it began to change its agent, so its group must start again."""


class Writer:
    def __init__(self, database: Database, cache: Cache[Agent], limit: int) -> None:
        self._database, self._cache = database, cache
        count = 1 if database.is_sqlite else POSTGRES_LANES
        self.lanes = [Batcher(self._serve, limit, "writer") for _ in range(count)]

    async def submit(self, write: Write) -> bytes:
        """The reply, once the write is committed."""
        return await self.lanes[hash(write.agent) % len(self.lanes)].submit(write)

    def _serve(self, writes: list[Write]) -> list[Reply]:
        failed: dict[int, Exception] = {}
        while True:
            try:
                with self._database.write() as connection:
                    sessions, replies = self._stage(connection, writes, failed)
            except _Spoiled:
                continue
            for session in sessions:
                session.release()
            return replies

    def _stage(
        self, connection: sa.Connection, writes: list[Write], failed: dict[int, Exception]
    ) -> tuple[list[Session], list[Reply]]:
        by_agent = defaultdict(list)
        for write in writes:
            by_agent[write.agent].append(write)
        sessions = {
            name: Session(connection, head, by_agent[name], self._cache)
            for name, head in agents.heads(connection, list(by_agent), lock=True).items()
        }
        deadline = time.monotonic() + GROUP_SECONDS
        replies: list[Reply] = []
        for i, write in enumerate(writes):
            if replies and time.monotonic() > deadline:
                break
            if i in failed or not (session := sessions.get(write.agent)):
                replies.append(failed.get(i) or agents.missing(write.agent))
                continue
            version = session.version
            try:
                replies.append(session.ledger.once(write.key, partial(write.apply, session)))
            except sa.exc.SQLAlchemyError:
                raise
            except Exception as error:
                if session.version != version or not isinstance(error, QsteadError):
                    failed[i] = error
                    raise _Spoiled from error
                replies.append(error)
        for session in sessions.values():
            session.save()
        return list(sessions.values()), replies
