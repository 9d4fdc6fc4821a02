"""Runs, and the experiments that group them."""

import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from service.errors import NotFound, quoted
from service.storage.sql import Row
from service.storage.tables import agents, experiments, runs

_RUNS = sa.select(runs, agents.c.name.label("agent")).join(agents)


def get(connection: sa.Connection, run_id: str) -> Row:
    if found := connection.execute(_RUNS.where(runs.c.id == run_id)).first():
        return found
    raise NotFound(f"there is no run {quoted(run_id)}")


def of_agent(connection: sa.Connection, agent_id: int, before: str, limit: int) -> Sequence[Row]:
    """The newest first."""
    query = _RUNS.where(runs.c.agent_id == agent_id, runs.c.id < before)
    return connection.execute(query.order_by(runs.c.id.desc()).limit(limit)).all()


def of_experiment(connection: sa.Connection, name: str) -> Sequence[Row]:
    query = _RUNS.where(runs.c.experiment == name).order_by(runs.c.agent_id)
    return connection.execute(query).all()


def insert(connection: sa.Connection, **values: Any) -> None:
    begun = {"episodes_done": 0, "steps": 0, "cpu_seconds": 0, "reached_target": False}
    connection.execute(
        runs.insert(), {"status": "queued", "created_at": time.time(), **begun, **values}
    )


def change(connection: sa.Connection, run_id: str, **values: Any) -> None:
    connection.execute(runs.update().where(runs.c.id == run_id), values)


def experiment(connection: sa.Connection, name: str) -> Row | None:
    return connection.execute(experiments.select().where(experiments.c.name == name)).first()


def experiments_after(connection: sa.Connection, name: str, limit: int) -> Sequence[Row]:
    query = experiments.select().where(experiments.c.name > name)
    return connection.execute(query.order_by(experiments.c.name).limit(limit)).all()


def insert_experiment(connection: sa.Connection, name: str) -> None:
    connection.execute(experiments.insert().values(name=name, created_at=time.time()))


def delete_experiment(connection: sa.Connection, name: str) -> None:
    connection.execute(experiments.delete().where(experiments.c.name == name))
