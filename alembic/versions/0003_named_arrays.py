"""Learners' state as named arrays, and a mark on the agents that have fuzzy sets."""

import json

import sqlalchemy as sa
from alembic import op

from service.formats import arrays, format_1
from service.learning.open_episodes import group_of
from service.schemas.agents import Config
from service.spec.agent_spec import AgentSpec

revision = "0003"
down_revision = "0002"

Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
SortedText = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("agents", sa.Column("is_fuzzy", sa.Boolean, nullable=False, server_default="0"))
    op.execute("UPDATE agents SET is_fuzzy = (algorithm = 'fql')")
    op.execute("ALTER TABLE agents RENAME COLUMN progress TO counters")
    op.add_column("cells", sa.Column("extra", sa.LargeBinary))
    op.create_table(
        "open_episodes",
        sa.Column("agent_id", Id, sa.ForeignKey("agents.id", ondelete="CASCADE")),
        sa.Column("hash_group", sa.Integer),
        sa.Column("name", SortedText),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("agent_id", "hash_group", "name"),
    )
    for agent_id in run("SELECT id FROM agents").scalars().all():
        convert(agent_id)


def run(sql: str, **parameters: object) -> sa.CursorResult:
    return op.get_bind().execute(sa.text(sql), parameters)


def convert(agent_id: int) -> None:
    sql = "SELECT config, counters FROM agents JOIN configs ON agent_id = id WHERE id = :id"
    config, progress = run(sql, id=agent_id).one()
    parts = dict(run("SELECT name, data FROM parts WHERE agent_id = :id", id=agent_id).all())
    spec = AgentSpec(Config.model_validate_json(config))
    new = format_1.upgraded(spec, json.loads(progress), parts)

    sql = "UPDATE agents SET counters = :counters, ceiling = :ceiling WHERE id = :id"
    run(sql, id=agent_id, counters=json.dumps(new.counters), ceiling=new.counters["ceiling"])
    run("DELETE FROM parts WHERE agent_id = :id", id=agent_id)
    packed = {f"arrays/{name}": arrays.pack(group) for name, group in new.arrays.items()}
    for name, data in (packed | new.attachments).items():
        sql = "INSERT INTO parts (agent_id, name, data) VALUES (:id, :name, :data)"
        run(sql, id=agent_id, name=name, data=data)
    for name, episode in new.open_episodes.items():
        sql = "INSERT INTO open_episodes VALUES (:id, :group, :name, :data)"
        run(sql, id=agent_id, group=group_of(name), name=name, data=arrays.pack(episode))
