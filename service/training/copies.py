"""Copies of an agent: snapshots, clones, and the file that moves one between servers."""

import time
from typing import Any

import numpy as np
import sqlalchemy as sa
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from service.errors import Conflict, NotFound, quoted
from service.files import archive
from service.learning.blueprint import Blueprint
from service.learning.features import LABELS
from service.learning.image import Image
from service.schemas import limits
from service.schemas.agents import AgentChange, AgentInfo, Clone, Config, Design, Named, Snapshot
from service.schemas.labels import label
from service.storage import agents, snapshots
from service.storage.agents import Head
from service.training import defaults, lifecycle
from service.training.agent import EPISODE_PART, POLICY_PART, Agent
from service.training.idempotency import Key
from service.training.lifecycle import Draft
from service.training.paging import page
from service.training.store import Store


def snapshot(store: Store, name: str, asked: Named, key: Key | None) -> bytes:
    """The table is read and packed before the agent is locked, so that learning goes on."""
    with store.database.read() as connection:
        seen = agents.head(connection, name)
        config, image = lifecycle.stored(connection, seen)
    packed = archive.pack(archive.entries_of(config, image))

    def write(connection: sa.Connection, head: Head) -> Snapshot:
        if head.id != seen.id:
            raise Conflict("the agent was replaced meanwhile; try again")
        return keep(connection, seen, asked.name, packed, image.progress["updates"])

    return store.change(name, key, write)


def keep(connection: sa.Connection, head: Head, name: str, packed: bytes, updates: int) -> Snapshot:
    taken = [row.name for row in snapshots.listed(connection, head.id)]
    if name in taken:
        raise Conflict(f"{quoted(name)} is taken; choose another, or delete that snapshot", "name")
    if len(taken) >= limits.SNAPSHOTS:
        raise Conflict(f"the agent has its limit of {limits.SNAPSHOTS} snapshots; delete one")
    about = {"name": name, "version": head.version, "updates": updates, "created_at": time.time()}
    snapshots.insert(connection, head.id, archive=packed, **about)
    return Snapshot.model_validate(about)


def listed(store: Store, name: str, after: int, limit: int) -> dict[str, Any]:
    with store.database.read() as connection:
        rows = snapshots.listed(connection, agents.head(connection, name).id)
    items = [Snapshot.model_validate(row._asdict()) for row in rows[after:]]
    return page(items, limit, lambda _: after + limit)


def restore(store: Store, name: str, snapshot: str, key: Key | None) -> bytes:
    """Brings back what was learned. The settings stay as they are, `frozen` among them."""

    def write(connection: sa.Connection, head: Head) -> AgentInfo:
        lifecycle.replace(connection, head, lifecycle.stored(connection, head, snapshot)[1])
        return lifecycle.info(connection, head)

    return store.change(name, key, write)


def forget(store: Store, name: str, snapshot: str, key: Key | None) -> bytes:
    def write(connection: sa.Connection, head: Head) -> None:
        if not snapshots.delete(connection, head.id, snapshot):
            raise NotFound(f"{quoted(name)} has no snapshot {quoted(snapshot)}")

    return store.change(name, key, write)


def clone(store: Store, name: str, asked: Clone, key: Key | None) -> bytes:
    with store.database.read() as connection:
        config, image = lifecycle.stored(connection, agents.head(connection, name), asked.snapshot)
    made = Draft(Blueprint(config), image)
    return store.change_catalog(
        key,
        lambda connection: lifecycle.info(connection, lifecycle.add(connection, asked.name, made)),
    )


def export(store: Store, name: str) -> bytes:
    with store.database.read() as connection:
        head = agents.head(connection, name)
        entries = archive.entries_of(*lifecycle.stored(connection, head))
        rows = snapshots.listed(connection, head.id)
        for i, row in enumerate(rows):
            entries[f"snapshots/{i}.zip"] = snapshots.archive(connection, head.id, row.name) or b""
    about = {"version": head.version, "decisions": head.decisions}
    entries["head.json"] = to_json(about | {"snapshots": [row._asdict() for row in rows]})
    return archive.pack(entries)


def load(store: Store, name: str, data: bytes, key: Key | None) -> bytes:
    entries = archive.unpack(data)
    made = _checked(store, entries)
    with archive.reading():
        about = from_json(entries["head.json"])
        counts = {field: about[field] for field in ("version", "decisions")}
        kept = TypeAdapter(list[Snapshot]).validate_python(about["snapshots"])
        _require(all(type(count) is int and 0 <= count < 2**53 for count in counts.values()))
        _require(len({one.name for one in kept}) == len(kept) <= limits.SNAPSHOTS)
        packed = [entries[f"snapshots/{i}.zip"] for i in range(len(kept))]
        for one in packed:
            _checked(store, archive.unpack(one), made.blueprint.config)

    def write(connection: sa.Connection) -> AgentInfo:
        head = lifecycle.add(connection, name, made)
        agents.change(connection, head.id, **counts)
        for one, data in zip(kept, packed, strict=True):
            values = one.model_dump() | {"created_at": one.created_at.timestamp()}
            snapshots.insert(connection, head.id, archive=data, **values)
        return lifecycle.info(connection, head)

    return store.change_catalog(key, write)


def _require(condition: object) -> None:
    if not np.all(condition):  # type: ignore[call-overload]
        raise ValueError("the archive contradicts itself")


def _checked(store: Store, entries: archive.Entries, of: Config | None = None) -> Draft:
    """An uploaded image is trusted with nothing, since the compiled code checks no index."""
    config, image = archive.image_of(entries)
    with archive.reading():
        design = Design.model_validate_json(config.model_dump_json())
        environment = store.catalog.open(design.environment) if design.environment else None
        blueprint = Blueprint(defaults.resolve(design, environment))
        if of:
            fixed = set(Design.model_fields) - set(AgentChange.model_fields)
            _require(of.model_dump(include=fixed) == blueprint.config.model_dump(include=fixed))
        _check_image(blueprint, image, lifecycle.first_states(environment))
        if copied := image.parts.get(POLICY_PART):
            source = _checked(store, archive.unpack(copied)).blueprint
            lifecycle.check_guides(source, blueprint)
    return Draft(blueprint, image)


def _check_image(blueprint: Blueprint, image: Image, first_states: list[str]) -> None:
    space, states, cells, episodes = blueprint.space, image.states, image.cells, image.episodes
    rows = image.progress["states"] if space.kind == LABELS else space.rows
    _require(type(rows) is int and 0 <= rows * blueprint.columns <= limits.CELLS)
    _require(np.diff(states.number, prepend=-1) > 0)
    if space.kind == LABELS:
        _require(np.array_equal(states.number, np.arange(rows)) and len(set(states.label)) == rows)
        _require(list(map(label, states.label)) == states.label)
        _require(states.label[: len(first_states)] == first_states)
    else:
        _require(space.labels(states.number) == states.label)
    for columns in cells, episodes:
        _require(np.isfinite(np.array(columns, np.float64)))
    _require(np.isin(cells.state, states.number) & (cells.visits >= 0))
    _require((cells.action >= 0) & (cells.action < blueprint.columns))
    _require(np.diff(cells.state * blueprint.columns + cells.action) > 0)
    _require(np.array_equal(episodes.episode, np.arange(1, image.progress["played"] + 1)))
    _require((episodes.steps >= 0) & (episodes.steps <= limits.EPISODE_STEPS))
    _require(list(map(label, image.parts)) == list(image.parts))
    _require(not first_states or image.progress["position"] < len(first_states))
    taken = np.frombuffer(image.parts.get(EPISODE_PART) or b"")
    _require(
        np.isfinite(taken)
        & (len(blueprint.amounts) > 0 or np.isin(taken, range(len(blueprint.actions.labels))))
    )
    # With every refinement on, so that parts which the settings leave unused are checked too.
    thorough = Blueprint(blueprint.config.model_copy(update={"replay": 1, "trace_decay": 1.0}))
    learner = Agent(thorough, image).learner
    _require(learner.is_sound(rows))
    image.progress |= learner.progress()
