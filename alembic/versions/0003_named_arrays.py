"""Learners' state as named arrays, and fuzzy sets for any algorithm."""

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

# Each view is a plain join, so that a filter on agent and state reaches the indexes. SQLite takes
# CROSS JOIN as an order: left to itself, it would scan an agent's cells to find one state.
JOINED = "FROM agents g CROSS JOIN states s CROSS JOIN cells c"
NAMED = "JOIN actions a ON a.agent_id = c.agent_id AND a.number = c.action"
TRIED = """NOT g.is_fuzzy AND s.agent_id = g.id
    AND c.agent_id = s.agent_id AND c.state = s.number AND c.visits > 0"""
SIBLINGS = "FROM cells o WHERE o.agent_id = c.agent_id AND o.state = c.state AND o.visits > 0"
IS_BEST = f"c.action = (SELECT o.action {SIBLINGS} ORDER BY o.value DESC, o.action LIMIT 1)"
VIEWS = {
    "state_values": f"""
        SELECT g.name AS agent, s.label AS state, c.value,
            (SELECT sum(o.visits) {SIBLINGS}) AS visits, g.version
        {JOINED} WHERE {TRIED} AND {IS_BEST}""",
    "action_values": f"""
        SELECT g.name AS agent, s.label AS state, a.label AS action, c.value, c.visits, g.version
        {JOINED} {NAMED} WHERE {TRIED}""",
    "best_actions": f"""
        SELECT g.name AS agent, s.label AS state, a.label AS action, c.value, g.version
        {JOINED} {NAMED} WHERE {TRIED} AND {IS_BEST}""",
    # td0 has no actions, and its one value for each rule is that of action 0.
    "fuzzy_rules": """
        SELECT g.name AS agent, s.number AS rule, s.label AS condition, a.label AS action,
            coalesce(c.value, g.initial_value) AS value, coalesce(c.visits, 0) AS visits, g.version
        FROM agents g
        JOIN states s ON s.agent_id = g.id
        LEFT JOIN actions a ON a.agent_id = g.id
        LEFT JOIN cells c
            ON c.agent_id = g.id AND c.state = s.number AND c.action = coalesce(a.number, 0)
        WHERE g.is_fuzzy""",
}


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
    for name, query in VIEWS.items():
        replace_view(name, query)
    for agent_id in run("SELECT id FROM agents").scalars().all():
        convert(agent_id)


def replace_view(name: str, query: str) -> None:
    """On Postgres, users' own views and grants may depend on it."""
    if op.get_bind().dialect.name == "sqlite":
        op.execute(f"DROP VIEW {name}")
        op.execute(f"CREATE VIEW {name} AS {query}")
    else:
        op.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")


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
