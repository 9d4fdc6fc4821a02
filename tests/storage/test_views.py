"""The public views find one state without passing over the others."""

import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

STATES = 5_000


def work_done(server, query):
    """SQLite's instructions, or the rows that Postgres looked at."""
    url = sa.make_url(server.database_url)
    if url.drivername != "sqlite":
        server.sql("ANALYZE")
        [([plan],)] = server.sql(f"EXPLAIN (ANALYZE, FORMAT JSON) {query}")
        return rows_seen(plan["Plan"])
    instructions = []
    with closing(sqlite3.connect(url.database)) as connection:
        connection.execute(query).fetchall()  # This reads the schema too.
        connection.set_progress_handler(lambda: instructions.append(1), 1)
        connection.execute(query).fetchall()
    return len(instructions)


def rows_seen(node):
    own = (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"]
    return own + sum(map(rows_seen, node.get("Plans", ())))


@pytest.mark.parametrize("view", ["state_values", "action_values", "best_actions"])
@pytest.mark.parametrize(("wanted", "count"), [("= '7'", 1), ("IN ('7', '8', '9')", 3)])
def test_a_filter_on_agent_and_state_uses_an_index(server, view, wanted, count):
    agent, states = server.api.agent("q_learning", actions=[0, 1]), list(range(STATES))
    zeros = [0] * STATES
    agent.post(
        "/transitions",
        columns={"state": states, "action": zeros, "reward": states, "next_state": states},
    )
    query = f"SELECT * FROM {view} WHERE agent = '{agent.name}' AND state {wanted}"
    assert len(server.sql(query)) == count
    assert work_done(server, query) < STATES / 2
