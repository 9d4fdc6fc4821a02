"""Filling a journal, tending it at once, and reading all that it shows."""

from pytest import approx

from service.journal import upkeep
from service.storage.database import Database
from tests.servers import Agent, ok

TRACED = {"algorithm": "sarsa", "actions": [0, 1, 2], "trace_decay": 0.8}
LOG = "episode,state,reward\n{0},a,{1}\n"


def tend(server, agent, limit=20_000_000):
    """What the server does every few seconds."""
    database = Database(server.database_url)
    try:
        upkeep.tend(database, agent.name, limit)
    finally:
        database.engine.dispose()


def stored_blocks(server, agent):
    query = """SELECT count(*) FROM journal j JOIN agents g ON g.id = j.agent_id
        WHERE g.name = :name"""
    return server.sql(query, name=agent.name)[0][0]


def in_the_view(server, agent):
    """The count of rewards, and their sum."""
    query = """SELECT coalesce(sum(transitions), 0), coalesce(sum(transitions * mean_reward), 0)
        FROM hourly_rewards WHERE agent = :name"""
    count, total = server.sql(query, name=agent.name)[0]
    return count, approx(total)


def rewards_of(agent, **span):
    return [row["reward"] for row in agent.get("/experience", **span)]


def pay(agent, *rewards):
    """A version for each."""
    for reward in rewards:
        agent.learn({"state": "a", "reward": reward, "terminated": True})


def cloned(agent, **body):
    return Agent(agent.api, agent.post("/clone", name=f"{agent.name}-c", **body)["name"])


def archive_of(agent):
    response = agent.api.get(f"{agent.path}/archive")
    assert response.is_success, response.text
    return response.content


def through_an_archive(agent):
    copy = Agent(agent.api, f"{agent.name}-a")
    ok(agent.api.put(f"{copy.path}/archive", content=archive_of(agent)))
    return copy
