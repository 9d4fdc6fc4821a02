"""The journal, with imports among its entries; relearning; decisions that wait or expire."""

import json

import sqlalchemy as sa
from alembic import op

from service.journal import released_imports

revision = "0004"
down_revision = "0003"

Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
SortedText = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

# A block's `rewards` lists [hour, source, count, sum, sum of squares].
SUMS = {
    "sqlite": """
        SELECT g.name AS agent, datetime(json_extract(r.value, '$[0]'), 'unixepoch') AS hour,
            json_extract(r.value, '$[1]') AS source, json_extract(r.value, '$[2]') AS n,
            json_extract(r.value, '$[3]') AS total, json_extract(r.value, '$[4]') AS squares
        FROM agents g JOIN journal j ON j.agent_id = g.id, json_each(j.rewards) r""",
    "postgresql": """
        SELECT g.name AS agent, to_timestamp((r ->> 0)::bigint) AS hour,
            r ->> 1 AS source, (r ->> 2)::bigint AS n,
            (r ->> 3)::float8 AS total, (r ->> 4)::float8 AS squares
        FROM agents g JOIN journal j ON j.agent_id = g.id,
            json_array_elements(j.rewards::json) r""",
}
HOURLY_REWARDS = """
    SELECT agent, hour, source, CAST(sum(n) AS bigint) AS transitions,
        sum(total) / sum(n) AS mean_reward,
        CASE WHEN sum(n) > 1 THEN
            abs(sum(squares) - sum(total) * sum(total) / sum(n)) / (sum(n) - 1)
        END AS variance
    FROM ({}) sums GROUP BY agent, hour, source"""
DECISION_COUNTS = """
    SELECT g.name AS agent,
        (SELECT count(*) FROM decisions d
            WHERE d.agent_id = g.id AND d.status = 'pending') AS pending,
        g.expired
    FROM agents g"""


def counter(name: str) -> sa.Column:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default="0")


def upgrade() -> None:
    for name in "expired", "trimmed_through", "journal_backlog":
        op.add_column("agents", counter(name))

    op.add_column("decisions", sa.Column("episode", SortedText, nullable=False, server_default=""))
    op.execute("CREATE INDEX pending ON decisions (agent_id, expires_at) WHERE status = 'pending'")
    op.execute("CREATE INDEX waiting ON decisions (agent_id, expires_at) WHERE status = 'waiting'")
    op.execute(
        "CREATE INDEX unsettled ON decisions (agent_id, episode, status, number) "
        "WHERE episode <> ''"
    )

    op.add_column("runs", sa.Column("kind", sa.Text, nullable=False, server_default="train"))
    op.add_column("runs", sa.Column("transitions", sa.BigInteger))
    for name in "result", "snapshot", "job":
        op.add_column("runs", sa.Column(name, sa.Text))
    op.add_column("runs", sa.Column("saved_work", sa.LargeBinary))

    journal = op.create_table(
        "journal",
        sa.Column("agent_id", Id, sa.ForeignKey("agents.id", ondelete="CASCADE")),
        sa.Column("last_version", sa.BigInteger),
        *(
            sa.Column(name, sa.BigInteger, nullable=False)
            for name in ("first_version", "transitions", "first_time", "last_time")
        ),
        sa.Column("rewards", sa.Text, nullable=False),
        sa.Column("record", sa.Text),
        sa.Column("episode_ids", sa.LargeBinary),
        sa.Column("data", sa.LargeBinary),
        sa.PrimaryKeyConstraint("agent_id", "last_version"),
    )
    dialect = op.get_bind().dialect.name
    if dialect == "postgresql":  # They come compressed.
        op.execute("ALTER TABLE journal ALTER data SET STORAGE EXTERNAL")
    run(f"CREATE VIEW hourly_rewards AS {HOURLY_REWARDS.format(SUMS[dialect])}")
    run(f"CREATE VIEW decision_counts AS {DECISION_COUNTS}")

    for agent_id, version in run("SELECT agent_id, version FROM imports").all():
        *stored, config = run(
            f"""SELECT record, episodes, steps, config FROM imports JOIN configs USING (agent_id)
            WHERE agent_id = {agent_id} AND version = {version}"""
        ).one()
        has_actions = json.loads(config)["algorithm"] != "td0"
        block = released_imports.block_of(version, *stored, has_actions)
        op.bulk_insert(journal, [{"agent_id": agent_id, **block._asdict()}])
    op.drop_table("imports")


def run(sql: str) -> sa.CursorResult:
    return op.get_bind().exec_driver_sql(sql)
