"""Agents, their tables, decisions and runs, and the public views."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

# Each view is a plain join, so that a filter on agent and state reaches the indexes. SQLite takes
# CROSS JOIN as an order: left to itself, it would scan an agent's cells to find one state.
JOINED = "FROM agents g CROSS JOIN states s CROSS JOIN cells c"
NAMED = "JOIN actions a ON a.agent_id = c.agent_id AND a.number = c.action"
TRIED = """g.algorithm <> 'fql' AND s.agent_id = g.id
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
    "fuzzy_rules": """
        SELECT g.name AS agent, s.number AS rule, s.label AS condition, a.label AS action,
            coalesce(c.value, g.initial_value) AS value, coalesce(c.visits, 0) AS visits, g.version
        FROM agents g
        JOIN states s ON s.agent_id = g.id
        JOIN actions a ON a.agent_id = g.id
        LEFT JOIN cells c ON c.agent_id = g.id AND c.state = s.number AND c.action = a.number
        WHERE g.algorithm = 'fql'""",
    "fuzzy_sets": """
        SELECT g.name AS agent, f.input, f.name, f.a, f.b, f.c, f.d, f.low, f.high,
            f.input_number, f.rule_offset
        FROM agents g JOIN input_sets f ON f.agent_id = g.id""",
    "episode_returns": """
        SELECT g.name AS agent, e.episode, e.total_reward, e.steps
        FROM agents g JOIN episodes e ON e.agent_id = g.id""",
}


def required(**kinds: object) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]


def optional(**kinds: object) -> list[sa.Column]:
    return [sa.Column(name, kind) for name, kind in kinds.items()]


def key(**kinds: object) -> list[sa.Column]:
    return [sa.Column(n, kind, primary_key=True, autoincrement=False) for n, kind in kinds.items()]


def owned() -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], ondelete="CASCADE")


def upgrade() -> None:
    text, double, big, small = sa.Text, sa.Double, sa.BigInteger, sa.Integer
    op.create_table(
        "agents",
        sa.Column("id", Id, primary_key=True),
        sa.Column("name", Key, nullable=False, unique=True),
        *required(algorithm=text, version=big, revision=big, initial_value=double, ceiling=double),
        *required(tried_only=sa.Boolean, progress=text, decisions=big, created_at=double),
        *optional(active_run=text, paused_at=double),
        sqlite_autoincrement=True,
    )
    op.create_table("configs", *key(agent_id=Id), *required(config=text), owned())
    op.create_table("actions", *key(agent_id=Id, number=small), *required(label=text), owned())
    op.create_table(
        "input_sets",
        *key(agent_id=Id, input_number=small, number=small),
        *required(input=text, name=text, a=double, b=double, c=double, d=double),
        *required(low=double, high=double, rule_offset=small),
        owned(),
    )
    op.create_table(
        "states", *key(agent_id=Id, number=small), *required(label=Key), sqlite_with_rowid=False
    )
    op.create_index("states_by_label", "states", ["agent_id", "label"])
    op.create_table(
        "cells",
        *key(agent_id=Id, state=small, action=small),
        *required(value=double, visits=double),
        sqlite_with_rowid=False,
        postgresql_with={"fillfactor": 70},  # Room to update a row without touching the index.
    )
    op.create_table(
        "episodes",
        *key(agent_id=Id, episode=big),
        *required(total_reward=double, steps=small),
        sqlite_with_rowid=False,
    )
    op.create_table("parts", *key(agent_id=Id, name=Key), *required(data=sa.LargeBinary), owned())
    op.create_table(
        "snapshots",
        *key(agent_id=Id, name=Key),
        *required(version=big, updates=big, created_at=double, archive=sa.LargeBinary),
        owned(),
    )
    op.create_table(
        "decisions",
        *key(agent_id=Id, number=big),
        *required(token=text, status=text, expires_at=double, record=text),
        owned(),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_decisions_expires_at", "decisions", ["expires_at"])
    op.create_table(
        "receipts",
        *key(agent_id=Id, scope=Key),
        *required(request=text, created_at=double, reply=sa.LargeBinary),
    )
    op.create_index("ix_receipts_created_at", "receipts", ["created_at"])
    op.create_table("experiments", *key(name=Key), *required(created_at=double))
    op.create_table(
        "runs",
        *key(id=Key),
        *required(agent_id=Id, status=text, episodes=big, episodes_done=big, steps=big),
        *required(window=small, reached_target=sa.Boolean, cpu_seconds=double, created_at=double),
        *optional(experiment=Key, variant=text, target_return=double, mean_return=double),
        *optional(error=text, finished_at=double),
        owned(),
    )
    op.create_index("runs_by_agent", "runs", ["agent_id", "id"])
    op.create_index("ix_runs_experiment", "runs", ["experiment"])
    op.create_table("workers", *key(id=Key), *required(seen_at=double))
    for name, query in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query}")
