"""Training runs: starting, watching and cancelling them, and doing their work."""

import logging
import secrets
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import sqlalchemy as sa

from service.environments.loops import FiniteDriver
from service.errors import NotFound, QsteadError, Unavailable
from service.learning.episode_loop import EpisodeStats
from service.learning.jit import Floats
from service.runs import playing
from service.runtime.idempotency import IdempotencyKey
from service.runtime.loaded_agent import LoadedAgent
from service.runtime.paging import page
from service.runtime.store import Store
from service.runtime.writer import check_learns
from service.schemas.agents import Config
from service.schemas.runs import Run, RunRequest, RunStatus
from service.spec.agent_spec import AgentSpec
from service.storage import agents, checkpoints, decisions, runs
from service.storage.agents import AgentRow
from service.storage.sql import Row

log = logging.getLogger(__name__)

CHUNK_SECONDS = 0.7  # of training between commits
CHUNK_EPISODES = 50_000  # Their rows are written while the agent is locked.
ACTIVE = ("queued", "running")
PROGRESS = {"status", "episodes_done", "steps", "mean_return", "reached_target", "cpu_seconds"}


def start(store: Store, name: str, asked: RunRequest, key: IdempotencyKey | None) -> bytes:
    def write(connection: sa.Connection, agent_row: AgentRow) -> Run:
        run_id = begin(store, connection, agent_row, agents.config(connection, agent_row.id), asked)
        return shown(runs.get(connection, run_id))

    return store.change(name, key, write)


def begin(
    store: Store,
    connection: sa.Connection,
    agent_row: AgentRow,
    config: Config,
    asked: RunRequest,
    **labels: str,
) -> str:
    environment = playing.environment_of(store, config)
    AgentSpec(config).check_work(environment.max_steps, "environment.max_steps")
    check_learns(agent_row)
    run_id = f"{time.time_ns() // 1000:014x}{secrets.token_hex(4)}"  # Ids sort by age.
    runs.insert(
        connection,
        id=run_id,
        agent_id=agent_row.id,
        episodes=asked.episodes or environment.preset(config.algorithm).episodes,
        target_return=asked.target_return,
        window=asked.window,
        **labels,
    )
    agents.change(connection, agent_row.id, active_run=run_id)
    decisions.pause(connection, agent_row)
    store.enqueue(connection, run_id)
    return run_id


def shown(row: Row) -> Run:
    return Run.model_validate({name: getattr(row, name) for name in Run.model_fields})


def get(store: Store, run_id: str) -> Run:
    with store.database.connect() as connection:
        return shown(runs.get(connection, run_id))


def listed(store: Store, name: str, before: str, limit: int) -> dict[str, Any]:
    with store.database.read() as connection:
        rows = runs.of_agent(connection, agents.get(connection, name).id, before, limit + 1)
    return page([shown(row) for row in rows], limit, lambda run: run.id)


def cancel(store: Store, run_id: str, key: IdempotencyKey | None) -> bytes:
    """What was committed stays learned. A run that has ended is left as it is."""

    def write(connection: sa.Connection, agent_row: AgentRow) -> Run:
        if agent_row.active_run == run_id:
            end(connection, agent_row, "cancelled")
        return shown(runs.get(connection, run_id))

    return store.change(get(store, run_id).agent, key, write)


def end(
    connection: sa.Connection, agent_row: AgentRow, status: RunStatus, error: str | None = None
) -> None:
    assert agent_row.active_run
    runs.change(
        connection, agent_row.active_run, status=status, error=error, finished_at=time.time()
    )
    agents.change(connection, agent_row.id, active_run=None)
    decisions.resume(connection, agent_row)


def work(store: Store, run_id: str, go_on: Callable[[], bool]) -> bool:
    """Train for as long as `go_on`. Gives whether the run is over.

    A chunk is trained with no lock held, and committed only if the agent is still at the version
    that it began from. So two workers on one run waste time, but cannot harm it.
    """
    try:
        while go_on():
            if _Trainer(store, run_id).train(go_on):
                return True
    except NotFound:  # The agent was deleted.
        return True
    except Unavailable:
        raise
    except Exception as error:
        log.exception("The run %s failed", run_id)
        reason = error.detail if isinstance(error, QsteadError) else "see the worker's log"
        with store.database.write() as connection:
            agent_row = agents.get(connection, runs.get(connection, run_id).agent, lock=True)
            if agent_row.active_run == run_id:
                end(connection, agent_row, "failed", reason)
        return True
    return False


class _Trainer:
    def __init__(self, store: Store, run_id: str) -> None:
        self.store = store
        with store.database.read() as connection:
            self.run = run = shown(runs.get(connection, run_id))
            agent_row = agents.get(connection, run.agent)
            self.agent = LoadedAgent.load(connection, agent_row)
            self.agent.learner.open_episodes.hold(
                checkpoints.read_open_episodes(connection, agent_row.id)
            )
            known = min(run.window, run.episodes_done)
            after = int(self.agent.learner.counters["played"]) - known
            self.recent: Floats = checkpoints.read_episodes(
                connection, agent_row.id, after
            ).total_reward

    def train(self, go_on: Callable[[], bool]) -> bool:
        """Gives whether the run is over; if not, time is up or another worker got ahead."""
        while self.run.status in ACTIVE:
            self._play_chunk()
            if not self._commit() or (self.run.status in ACTIVE and not go_on()):
                return False
        return True

    def _play_chunk(self) -> None:
        run, agent, before = self.run, self.agent, len(self.recent)
        room = before + min(run.episodes - run.episodes_done, CHUNK_EPISODES)
        stats = EpisodeStats.for_episodes(room, run.target_return, run.window)
        stats.returns[:before], stats.status["finished"] = self.recent, before
        driver = playing.driver_of(self.store, agent)
        steps = 200  # between looks at the clock
        if isinstance(driver, FiniteDriver):
            steps = 20_000 // (1 + agent.spec.config.replay)
        updates = int(agent.learner.counters["updates"])
        deadline, cpu = time.monotonic() + CHUNK_SECONDS, time.thread_time()
        while stats.finished < room and not stats.reached_target and time.monotonic() < deadline:
            playing.train(agent, driver, stats, steps)

        finished, run.reached_target = stats.finished, stats.reached_target
        self.recent = stats.returns[:finished][-run.window :]
        run.cpu_seconds += time.thread_time() - cpu
        run.steps += int(agent.learner.counters["updates"]) - updates
        run.episodes_done += finished - before
        run.mean_return = float(np.mean(self.recent))
        done = run.reached_target or run.episodes_done == run.episodes
        run.status = "succeeded" if done else "running"

    def _commit(self) -> bool:
        run, agent, changes = self.run, self.agent, self.agent.take_changes()
        with self.store.database.write() as connection:
            agent_row = agents.get(connection, run.agent, lock=True)
            if (agent_row.active_run, agent_row.version) != (run.id, agent.version):
                return False
            agent.version += 1
            checkpoints.save(connection, agent_row.id, agent.version, changes)
            runs.change(connection, run.id, **run.model_dump(include=PROGRESS))
            if run.status == "succeeded":
                end(connection, agent_row, run.status)
        return True
