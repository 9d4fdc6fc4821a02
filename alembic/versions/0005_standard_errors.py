"""A fit's standard errors, the penalties by which it is cautious, and views that show both."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

# Each view is a plain join, so that a filter on agent and state reaches the indexes. SQLite takes
# CROSS JOIN as an order: left to itself, it would scan an agent's cells to find one state.
JOINED = "FROM agents g CROSS JOIN states s CROSS JOIN cells c"
NAMED = "JOIN actions a ON a.agent_id = c.agent_id AND a.number = c.action"
TRIED = """NOT g.is_fuzzy AND s.agent_id = g.id
    AND c.agent_id = s.agent_id AND c.state = s.number AND c.visits > 0"""
SIBLINGS = "FROM cells o WHERE o.agent_id = c.agent_id AND o.state = c.state AND o.visits > 0"
IS_BEST = f"""c.action =
    (SELECT o.action {SIBLINGS} ORDER BY o.value - o.penalty DESC, o.action LIMIT 1)"""
# SQLite stores NaN as NULL by itself.
ERROR = {"sqlite": "c.standard_error", "postgresql": "nullif(c.standard_error, 'NaN')"}
VIEWS = {
    "state_values": f"""
        SELECT g.name AS agent, s.label AS state, c.value,
            (SELECT sum(o.visits) {SIBLINGS}) AS visits, g.version, {{error}} AS standard_error
        {JOINED} WHERE {TRIED} AND {IS_BEST}""",
    "action_values": f"""
        SELECT g.name AS agent, s.label AS state, a.label AS action, c.value, c.visits, g.version,
            {{error}} AS standard_error, c.penalty
        {JOINED} {NAMED} WHERE {TRIED}""",
    "best_actions": f"""
        SELECT g.name AS agent, s.label AS state, a.label AS action, c.value, g.version,
            {{error}} AS standard_error, c.visits
        {JOINED} {NAMED} WHERE {TRIED} AND {IS_BEST}""",
    # td0 has no actions, and its one value for each rule is that of action 0.
    "fuzzy_rules": """
        SELECT g.name AS agent, s.number AS rule, s.label AS condition, a.label AS action,
            coalesce(c.value, g.initial_value) AS value, coalesce(c.visits, 0) AS visits, g.version,
            {error} AS standard_error, coalesce(c.penalty, 0) AS penalty
        FROM agents g
        JOIN states s ON s.agent_id = g.id
        LEFT JOIN actions a ON a.agent_id = g.id
        LEFT JOIN cells c
            ON c.agent_id = g.id AND c.state = s.number AND c.action = coalesce(a.number, 0)
        WHERE g.is_fuzzy""",
}


def upgrade() -> None:
    op.add_column("agents", sa.Column("holds_fit", sa.Boolean, nullable=False, server_default="0"))
    op.add_column("cells", sa.Column("standard_error", sa.Double))
    op.add_column("cells", sa.Column("penalty", sa.Double, nullable=False, server_default="0"))
    dialect = op.get_bind().dialect.name
    for name, query in VIEWS.items():
        if dialect == "sqlite":
            op.execute(f"DROP VIEW {name}")
        # On Postgres, users' own views and grants may depend on it.
        create = "CREATE VIEW" if dialect == "sqlite" else "CREATE OR REPLACE VIEW"
        op.execute(f"{create} {name} AS {query.format(error=ERROR[dialect])}")
