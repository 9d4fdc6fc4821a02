"""Group commit: learning requests that wait together share one transaction."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import sqlalchemy as sa

from service.errors import Conflict, Invalid, QsteadError
from service.learning.jit import Floats
from service.learning.learner import Overflow
from service.learning.transitions import Transitions
from service.runtime.batcher import Batcher, Reply
from service.runtime.cache import Cache
from service.runtime.idempotency import IdempotencyKey, Receipts
from service.runtime.loaded_agent import LoadedAgent
from service.spec.columns import Location
from service.storage import agents, checkpoints, decisions
from service.storage.agents import AgentRow
from service.storage.database import Database

POSTGRES_LANES = 4  # Transactions at once, each for its own agents. SQLite has room for one.
GROUP_SECONDS = 0.1  # After so long, a group commits and leaves the rest to the next.


class Write(NamedTuple):
    agent: str
    apply: Callable[["LockedAgent"], object]  # It gives the reply.
    key: IdempotencyKey | None
    decision: int | None = None  # to have at hand


class LockedAgent:
    """One locked agent within a transaction."""

    def __init__(
        self,
        connection: sa.Connection,
        agent_row: AgentRow,
        writes: list[Write],
        cache: Cache[LoadedAgent],
    ) -> None:
        self.connection, self.agent_row, self._cache = connection, agent_row, cache
        self.version, self.decided = agent_row.version, agent_row.decisions
        self.answered = Receipts(connection, agent_row.id, [write.key for write in writes])
        wanted = [write.decision for write in writes if write.decision is not None]
        self.decisions = decisions.find(connection, agent_row.id, wanted)
        self._agent: LoadedAgent | None = None
        self._unsaved: dict[int, decisions.StoredDecision] = {}

    @property
    def agent(self) -> LoadedAgent:
        """It is taken from the cache, or loaded, when a write first needs it."""
        if self._agent is None:
            agent = self._cache.take(self.agent_row.id)
            if agent is None or agent.version != self.agent_row.version:
                agent = LoadedAgent.load(self.connection, self.agent_row)
            agent.attach(self.connection, self.agent_row)
            self._agent = agent
        return self._agent

    def begin_change(self) -> None:
        """Begin the agent's next version. Call this after all checks and before any change.

        A failure from here on may leave the agent half changed, so it rolls the group back.
        """
        check_learns(self.agent_row)
        self.version += 1

    def learn(self, transitions: Transitions, rewards_at: Location) -> Floats:
        """As one new version. Gives each transition's δ."""
        new_labels = self.agent.check_room(transitions.labels)
        self.begin_change()
        with refusing_overflow(rewards_at):
            return self.agent.learn(transitions, new_labels)

    def keep(self, decision: decisions.StoredDecision) -> None:
        self.decisions[decision.number] = self._unsaved[decision.number] = decision

    def save(self) -> None:
        if self.version != self.agent_row.version:
            checkpoints.save(
                self.connection, self.agent_row.id, self.version, self.agent.take_changes()
            )
        if self.decided != self.agent_row.decisions:
            agents.change(self.connection, self.agent_row.id, decisions=self.decided)
        decisions.save(self.connection, self.agent_row.id, self._unsaved.values())
        self.answered.save()

    def release(self) -> None:
        """Once the transaction is committed."""
        if self._agent:
            self._agent.detach(self.version)
            self._cache.put(self.agent_row.id, self._agent)


@contextmanager
def refusing_overflow(location: Location) -> Iterator[None]:
    try:
        yield
    except Overflow as overflow:
        detail = "the update makes a value infinite, so nothing was learned"
        mend = "scale the rewards down or lower alpha"
        raise Invalid(f"{detail}; {mend}", location.of(overflow.index)) from None


def check_idle(agent_row: AgentRow) -> None:
    if agent_row.active_run:
        run = f"/v1/runs/{agent_row.active_run}"
        raise Conflict(f"the agent is in a run; wait for {run} or POST {run}/cancel")


def check_learns(agent_row: AgentRow) -> None:
    check_idle(agent_row)
    if agent_row.paused_at:
        raise Conflict('the agent is frozen; PATCH it with {"frozen": false} to let it learn')


class _RollBack(Exception):
    """A write failed after it began to change its agent, so its group must start again."""


class Writer:
    def __init__(self, database: Database, cache: Cache[LoadedAgent], limit: int) -> None:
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
            name: LockedAgent(connection, agent_row, by_agent[name], self._cache)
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
