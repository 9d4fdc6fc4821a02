"""Making, reading, changing and deleting agents."""

from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic_core import from_json

from service.environments.catalog import Environment
from service.errors import Conflict, Invalid, NotFound, quoted
from service.files import archive
from service.learning.blueprint import Blueprint
from service.learning.image import Image
from service.schemas.agents import AgentChange, AgentInfo, Config, Design, PolicySpec
from service.storage import agents, decisions, images, snapshots
from service.storage.agents import Head
from service.storage.sql import Row
from service.training import defaults
from service.training.agent import POLICY_PART, blank_image
from service.training.idempotency import Key
from service.training.paging import page
from service.training.policies import policy_of
from service.training.store import Store
from service.training.writer import check_idle


class Draft(NamedTuple):
    """An agent that is ready to be stored."""

    blueprint: Blueprint
    image: Image


def create(store: Store, name: str, design: Design, key: Key | None) -> bytes:
    if reply := store.recall(key):
        return reply
    made = draft(store, design)
    return store.change_catalog(
        key, lambda connection: info(connection, add(connection, name, made))
    )


def draft(store: Store, design: Design) -> Draft:
    environment = store.catalog.open(design.environment) if design.environment else None
    blueprint = Blueprint(defaults.resolve(design, environment))
    image = blank_image(blueprint, first_states(environment))
    if isinstance(policy := blueprint.config.policy, PolicySpec):
        if (policy.table is None) == (policy.agent is None) or (
            policy.snapshot and not policy.agent
        ):
            raise Invalid("give either `table`, or `agent` with any `snapshot`", "policy")
        if policy.agent:
            image.parts[POLICY_PART] = _copy_policy(store, blueprint, policy.agent, policy.snapshot)
        else:
            policy_of(blueprint, b"")
            _check_policy_states(environment, policy)
    return Draft(blueprint, image)


def first_states(environment: Environment | None) -> list[str]:
    return environment.finite.labels if environment and environment.finite else []


def _check_policy_states(environment: Environment | None, policy: PolicySpec) -> None:
    known = first_states(environment)
    if known and (unknown := set(policy.table or ()).difference(known)):
        raise Invalid(f"the environment has no state {quoted(min(unknown))}", "policy.table")


def _copy_policy(store: Store, blueprint: Blueprint, name: str, snapshot: str | None) -> bytes:
    try:
        with store.database.read() as connection:
            config, image = stored(connection, agents.head(connection, name), snapshot)
    except NotFound as error:
        raise Invalid(error.detail, "policy") from None
    check_guides(Blueprint(config), blueprint)
    table = Image(image.progress | {"played": 0}, image.tried_only, image.states, image.cells)
    return archive.pack(archive.entries_of(config, table))


def check_guides(source: Blueprint, follower: Blueprint) -> None:
    same = source.actions.labels == follower.actions.labels
    same &= len(source.space.names) == len(follower.space.names)
    if source.predicts or source.config.inference == "blend" or not same:
        detail = "must choose among the same actions, from the same kind of state"
        raise Invalid(detail, "policy.agent")


def stored(
    connection: sa.Connection, head: Head, snapshot: str | None = None
) -> tuple[Config, Image]:
    """An agent as it is, or as it was at a snapshot."""
    if snapshot is None:
        return agents.config(connection, head.id), images.read(connection, head.id)
    if (data := snapshots.archive(connection, head.id, snapshot)) is None:
        raise NotFound(f"{quoted(head.name)} has no snapshot {quoted(snapshot)}")
    return archive.image_of(archive.unpack(data))


def add(connection: sa.Connection, name: str, made: Draft) -> Head:
    """The catalog must be locked."""
    if agents.heads(connection, [name]):
        raise Conflict(f"{quoted(name)} is taken; choose another, or delete that agent", "name")
    head = agents.insert(connection, name, made.blueprint)
    images.save(connection, head.id, head.version, made.image, whole=True)
    return head


def replace(connection: sa.Connection, head: Head, image: Image) -> int:
    """Put an image in place of all that a locked agent has learned. Gives the new version."""
    check_idle(head)
    images.erase(connection, head.id)
    images.save(connection, head.id, head.version + 1, image, whole=True)
    decisions.void(connection, head.id)
    return head.version + 1


def info(connection: sa.Connection, head: Head) -> AgentInfo:
    return _info(agents.described(connection, name=head.name)[0])


def get(store: Store, name: str) -> AgentInfo:
    with store.database.connect() as connection:
        for row in agents.described(connection, name=name):
            return _info(row)
    raise agents.missing(name)


def listed(store: Store, after: str, limit: int) -> dict[str, Any]:
    with store.database.connect() as connection:
        rows = agents.described(connection, after=after, limit=limit + 1)
    return page([_info(row) for row in rows], limit, lambda agent: agent.name)


def _info(row: Row) -> AgentInfo:
    config, progress = from_json(row.config), from_json(row.progress)
    names = [item["name"] for item in config["inputs"] or ()]
    return AgentInfo(
        name=row.name,
        version=row.version,
        updates=progress["updates"],
        episodes=progress["episodes"],
        out_of_range=dict(zip(names, progress["out_of_range"], strict=True)),
        active_run=row.active_run,
        created_at=row.created_at,
        **config,
    )


def change(store: Store, name: str, asked: AgentChange, key: Key | None) -> bytes:
    def write(connection: sa.Connection, head: Head) -> AgentInfo:
        check_idle(head)
        old = agents.config(connection, head.id)
        new = old.model_copy(update=defaults.given(asked))
        defaults.check(new)
        agents.reconfigure(connection, head, Blueprint(new).config)
        (decisions.pause if new.frozen else decisions.resume)(connection, head)
        if (new.trace_decay, new.replay) != (old.trace_decay, old.replay):
            images.erase_traces(connection, head.id)
        return info(connection, head)

    return store.change(name, key, write)


def delete(store: Store, name: str, key: Key | None) -> bytes:
    def write(connection: sa.Connection) -> None:
        remove(store, connection, agents.head(connection, name, lock=True))

    return store.change_catalog(key, write)


def remove(store: Store, connection: sa.Connection, head: Head) -> None:
    agents.delete(connection, head.id)
    store.cache.take(head.id)
