"""An agent's table as a file, and a whole new table for an agent."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import sqlalchemy as sa

from service.errors import Conflict, Invalid
from service.files.tables import Values, read_table, write_csv, write_json, write_parquet
from service.learning.blueprint import Blueprint
from service.learning.core import ERROR_BUCKETS
from service.learning.features import BINS, FUZZY, LABELS
from service.learning.image import Cells, Image, States
from service.schemas.imports import Decimal, LoadedTable, TableFormat
from service.storage import agents, images
from service.storage.agents import Head
from service.training import lifecycle
from service.training.agent import POLICY_PART, blank_image
from service.training.idempotency import Key
from service.training.store import Store


class Target(NamedTuple):
    """An agent as it was seen before slow work, which is done without locking it."""

    head: Head
    blueprint: Blueprint
    first_states: list[str]  # its environment's, which keep their row numbers

    @classmethod
    def of(cls, store: Store, name: str) -> Self:
        with store.database.read() as connection:
            head = agents.head(connection, name)
            config = agents.config(connection, head.id)
        environment = store.catalog.open(config.environment) if config.environment else None
        return cls(head, Blueprint(config), lifecycle.first_states(environment))

    def check_same(self, head: Head) -> None:
        if head.id != self.head.id:
            raise Conflict("the agent was replaced meanwhile; try again")

    def image(self, labels: list[str], cells: Cells, updates: int) -> Image:
        """Of the agent with these cells and no other past. `labels` begin with `first_states`."""
        image, space = blank_image(self.blueprint, labels), self.blueprint.space
        image.cells = cells
        if space.kind == BINS:
            rows = np.unique(cells.state)
            image.states = States(rows, space.labels(rows))
        if updates:
            merges = ((updates - 1) // ERROR_BUCKETS).bit_length()
            image.progress |= {"updates": updates, "merges": merges, "guesses": 0}
        return image


def install(connection: sa.Connection, head: Head, image: Image) -> int:
    """As `lifecycle.replace`, but a td0 agent keeps the policy that it was made with."""
    if policy := images.read_parts(connection, head.id).get(POLICY_PART):
        image.parts[POLICY_PART] = policy
    return lifecycle.replace(connection, head, image)


def export(store: Store, name: str, kind: TableFormat, wide: bool) -> tuple[bytes, int]:
    """The file, and the version that it holds."""
    if wide and kind != "csv":
        raise Invalid("wide is for format=csv only", "layout")
    values, blueprint, version = _values(store, name)
    if kind == "json":
        return write_json(values, blueprint, name, version), version
    if kind == "csv":
        return write_csv(values, blueprint, wide), version
    return write_parquet(values, blueprint), version


def _values(store: Store, name: str) -> tuple[Values, Blueprint, int]:
    """Every cell of a rule base, and otherwise those that were set."""
    with store.database.read() as connection:
        head = agents.head(connection, name)
        config = agents.config(connection, head.id)
        progress, tried_only = agents.progress(connection, head.id)
        states, cells = (
            images.read_states(connection, head.id),
            images.read_cells(connection, head.id),
        )
    blueprint = Blueprint(config)
    if blueprint.space.kind == FUZZY:
        shape = blueprint.space.rows, blueprint.columns
        value, visits = np.full(shape, float(progress["initial_value"])), np.zeros(shape)
        value[cells.state, cells.action], visits[cells.state, cells.action] = cells[2:]
        rule, action = np.indices(shape).reshape(2, -1)
        cells = Cells(rule, action, value.ravel(), visits.ravel())
    cells = cells._replace(state=np.searchsorted(states.number, cells.state))
    return Values(list(states.label), cells, tried_only), blueprint, head.version


def load(
    store: Store,
    name: str,
    file: Path,
    decimal: Decimal | None,
    tried_only: bool | None,
    key: Key | None,
) -> bytes:
    target = Target.of(store, name)
    blueprint = target.blueprint
    with file.open("rb") as upload:
        values = read_table(upload, blueprint, decimal)
    labels: list[str] = []
    if blueprint.space.kind == LABELS:
        labels = list(dict.fromkeys(target.first_states + values.labels))
        blueprint.check_room(len(labels))
        rows = list(map({text: i for i, text in enumerate(labels)}.get, values.labels))
    else:
        rows = list(map(blueprint.space.row, values.labels))
    cells = values.cells._replace(state=np.array(rows, np.int64)[values.cells.state])
    has_learned = cells.visits.any() or cells.value.any()
    image = target.image(
        labels, cells, max(round(min(cells.visits.sum(), 2**50)), int(has_learned))
    )

    def write(connection: sa.Connection, head: Head) -> LoadedTable:
        target.check_same(head)
        progress, as_before = agents.progress(connection, head.id)
        if progress["updates"] and not len(cells.state):
            raise Invalid("holds no values, and would erase what the agent has learned", "body")
        wishes = tried_only, values.tried_only, as_before
        image.tried_only = next(wish for wish in wishes if wish is not None)
        version = install(connection, head, image)
        return LoadedTable(version=version, states=len(values.labels), cells=len(cells.state))

    return store.change(name, key, write)
