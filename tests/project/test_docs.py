"""The commands, queries and examples in the docs do what they say."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import sqlalchemy as sa

from service.storage.migrate import READER_ROLE, VIEWS
from tests.conftest import missing
from tests.samples import wander
from tests.servers import QSTEAD, Agent, Server, environment, ok

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def shell(block, server, folder):
    for program in "curl", "sqlite3":
        if not shutil.which(program):
            missing(f"the docs' commands were skipped: install {program}")
    script = block.replace("localhost:8000", server.url.removeprefix("http://"))
    output = subprocess.check_output(["sh", "-ec", script], cwd=folder, text=True)
    assert "about:blank" not in output
    return output


def test_the_readme(tmp_path):
    with Server(f"sqlite:///{tmp_path}/qstead.db") as server:
        commute, pole = (shell(block, server, tmp_path) for block in blocks("README.md", "sh"))
        for expected in '"value":2.0625', '"value":4.5', "side_road|2.0625", "highway|4.5":
            assert expected in commute
        assert "IF position is low AND" in pole
        [run] = server.api.items("/agents/pole/runs")
        assert server.api.ended(f"/runs/{run['id']}")["mean_return"] > 475

        assert '"name":"sarsa"' in shell(blocks("docs/environments.md", "sh")[0], server, tmp_path)
        shell(blocks("docs/logs.md", "sh")[0], server, ROOT)
        assert ("home", 0.5, 4) in server.sql(blocks("docs/logs.md", "sql")[0].partition(";")[0])


def test_the_example_agents_and_their_sql(server):
    api, text = (
        server.api,
        blocks("docs/agents.md", "json")[0] + blocks("docs/environments.md", "json")[0],
    )
    for design in re.split(r"\n(?=\{)", text):
        ok(api.post("/agents", json=json.loads(design)))
    pricing, scaler = Agent(api, "pricing"), Agent(api, "scaler")
    for batch in re.split(r"\n(?=\{)", blocks("docs/agents.md", "json")[1]):
        pricing.post("/transitions", **json.loads(batch))
    pricing.learn({"state": "quiet", "action": "cut", "reward": -4, "terminated": True})
    best_action, at_a_point = blocks("docs/sql.md", "sql")
    assert server.sql(best_action) == [("cut", -0.4)]

    for step in wander(60, vectors=True):
        load, latency = step["state"]
        scaler.learn(
            {
                "state": [100 * load, 400 * latency],
                "action": step["action"] - 1,
                "reward": step["reward"],
                "terminated": True,
            }
        )
    for point in [70.0, 250.0], [-5.0, 100.0], [12.5, 5_000.0]:
        query = at_a_point.replace("70.0", str(point[0])).replace("250.0", str(point[1]))
        assert dict(server.sql(query)) == pytest.approx(scaler.value(point)["action_values"])
    for name in "commute", "pricing", "pole", "scaler", "machine":
        ok(api.delete(f"/agents/{name}"))


def test_the_views_agree_with_http(server):
    agent = server.api.agent("q_learning", environment="CliffWalking-v1")
    agent.post("/step", steps=1_500)
    rows, version = [row for row in agent.rows() if row["visits"]], agent.get()["version"]

    def view(columns, name):
        return sorted(server.sql(f"SELECT {columns} FROM {name} WHERE agent = :a", a=agent.name))

    assert view("state, value, visits, version", "state_values") == sorted(
        (row["state"], row["value"], row["visits"], version) for row in rows
    )
    assert view("state, action", "best_actions") == sorted(
        (row["state"], str(row["best_action"])) for row in rows
    )
    assert view("state, action, value, visits", "action_values") == sorted(
        (row["state"], action, row["action_values"][action], visits)
        for row in rows
        for action, visits in row["action_visits"].items()
        if visits
    )
    episodes = [tuple(episode.values()) for episode in agent.episodes()]
    assert view("episode, total_reward, steps", "episode_returns") == episodes != []


def test_the_reader_role_reads_only_the_views(postgres):
    url = postgres.new_database()
    postgres.execute(
        f"DO $$ BEGIN CREATE ROLE {READER_ROLE}; EXCEPTION WHEN duplicate_object THEN END $$"
    )
    subprocess.run([*QSTEAD, "migrate"], env=environment(database_url=url), check=True)
    engine = sa.create_engine(url.replace("://", "+psycopg://"), poolclass=sa.NullPool)
    query = """SELECT table_name, privilege_type FROM information_schema.table_privileges
        WHERE grantee = %s"""
    with engine.connect() as connection:
        granted = connection.exec_driver_sql(query, (READER_ROLE,)).all()
    assert sorted(granted) == sorted((view, "SELECT") for view in VIEWS)


@pytest.mark.parametrize(
    "page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings
            ]
