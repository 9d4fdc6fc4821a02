"""Joining a journal's blocks makes it small, and changes nothing that can be read."""

import random
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from service.journal import view
from service.journal.view import JournalView, VersionConflict
from service.storage.database import Database
from tests.experience.test_export import exported
from tests.experience.test_relearn import DESIGNS, learned, relearn, taught
from tests.journal.agents import LOG, TRACED, in_the_view, pay, stored_blocks, tend
from tests.logs import imported
from tests.samples import wander
from tests.servers import Server, eventually, ok


def report(agent, step):
    outcome = {name: value for name, value in step.items() if name not in ("state", "episode")}
    decision = agent.post("/decisions", state=step["state"], episode=step["episode"])
    outcome["applied_action"] = outcome.pop("action")
    return agent.post(f"/decisions/{decision['id']}/outcome", **outcome)


@pytest.mark.parametrize("design", ["traces", "fuzzy"])
def test_it_changes_nothing_that_can_be_read(server, design):
    design = DESIGNS[design] | ({"inference": "strongest"} if design == "fuzzy" else {})
    agent, steps = server.api.agent(**design), wander(60, vectors="inputs" in design)
    for i in range(0, 60, 6):
        agent.learn(*steps[i : i + 4])
        agent.learn({**steps[i + 4], "episode": None, "next_allowed_actions": None})
        report(agent, steps[i + 5])
    relearn(agent, without=[{"from_version": 4, "to_version": 5}])
    times = [row["time"] for row in agent.get("/experience")]
    spans = {}, {"from_version": 3, "to_version": 8}, {"since": times[20], "until": times[40]}

    def readings():
        files = [exported(agent, format="csv", **span) for span in spans]
        curves = [agent.get("/rewards", points=7, **span)["sources"] for span in spans]
        return files, curves, in_the_view(server, agent)[0]

    before, table, (_, total) = readings(), learned(agent), in_the_view(server, agent)
    tend(server, agent)
    assert stored_blocks(server, agent) == 1
    assert readings() == before
    assert in_the_view(server, agent) == (55, total.expected)
    relearn(agent)
    assert learned(agent) == table
    agent.post("/snapshots/before-relearn-30/restore")
    assert len(agent.get("/experience")) == in_the_view(server, agent)[0] == 60


def test_a_server_compacts_unasked_and_leaves_imports_apart(new_database):
    with Server(new_database(), no_worker=True, retention=0.5) as server:
        agent = server.api.agent("td0")
        pay(agent, 1, 2)
        imported(agent, LOG.format(1, 3), method="replay")
        pay(agent, *range(4, 9))
        eventually(lambda: stored_blocks(server, agent) == 3, 60)
        assert [row["reward"] for row in agent.get("/experience")] == list(range(1, 9))
        assert [one["version"] for one in agent.get("/imports")["items"]] == [3]


def test_writes_compaction_relearning_and_exports_all_at_once(server):
    agent, stop = taught(server.api, TRACED, wander(5)), threading.Event()
    sent = {1: wander(5)}

    def write(seed):
        rng = random.Random(seed)
        while not stop.is_set():
            steps = wander(rng.randint(1, 3), rng.random())
            sent[agent.learn(*steps)["version"]] = steps

    def compact():
        while not stop.wait(0.02):
            tend(server, agent)

    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(write, 1), pool.submit(write, 2), *(pool.submit(compact) for _ in "ab")]
        try:
            exports = []
            for gamma in 0.3, 0.4, 0.5:
                eventually(lambda: len(sent) > 30 * (len(exports) + 1))
                relearn(agent, settings={"gamma": gamma})
                exports.append(
                    [(row["version"], row["reward"]) for row in agent.get("/experience")]
                )
        finally:
            stop.set()
        for job in jobs:
            job.result()

    steps = [(version, step) for version in sorted(sent) for step in sent[version]]
    for export in exports:
        assert export == [(v, step["reward"]) for v, step in steps if v <= export[-1][0]]
    calm = taught(server.api, TRACED | {"gamma": 0.5}, [step for _, step in steps])
    assert learned(agent) == learned(calm)
    assert in_the_view(server, agent) == (len(steps), sum(step["reward"] for _, step in steps))


@pytest.fixture
def begin_reading(server, monkeypatch):
    """Gives an agent's experience, read from the database a block at a time."""
    monkeypatch.setattr(view, "PAGE_BLOCKS", 1)
    database = Database(server.database_url)
    yield lambda agent, **span: JournalView.of(database, agent.name).experience(**span)
    database.engine.dispose()


def test_a_reader_gets_each_transition_once_though_blocks_are_joined(server, begin_reading):
    agent = server.api.agent("td0")
    pay(agent, 1, 2, 3)
    pieces = begin_reading(agent)
    assert next(pieces).reward.tolist() == [1]
    pay(agent, 4)
    tend(server, agent)
    assert [reward for piece in pieces for reward in piece.reward] == [2, 3]


@pytest.mark.parametrize("mishap", ["trimming", "another agent", "a deleted import"])
def test_a_reader_stops_rather_than_give_a_part(server, begin_reading, mishap):
    agent = server.api.agent("td0")
    pay(agent, 1)
    report = imported(agent, LOG.format(1, 2), replace=True)
    pay(agent, 3, 4, 5)
    pieces = begin_reading(agent)
    assert next(pieces).reward.tolist() == [1]
    if mishap == "trimming":
        tend(server, agent, limit=1)
    elif mishap == "another agent":
        ok(server.api.delete(agent.path))
        pay(server.api.agent("td0", agent.name), 6, 7, 8)
    else:
        ok(server.api.delete(f"{agent.path}/imports/{report['id']}?replace=true"))
    with pytest.raises(VersionConflict):
        list(pieces)


def test_trimming_beyond_what_is_read_does_not_stop_a_reader(server, begin_reading):
    agent = server.api.agent("td0")
    imported(agent, LOG.format(1, 1))
    pay(agent, 2)
    tend(server, agent, limit=0)
    pieces = begin_reading(agent)
    pay(agent, 3)
    tend(server, agent, limit=0)
    assert [piece.reward.tolist() for piece in pieces] == [[1]]


def test_an_outcome_takes_under_40_bytes(server):
    """With one commit each, random rewards, and a UUID for each episode of about five steps."""
    agent, rng = server.api.agent("q_learning", actions=[0, 1, 2]), random.Random(0)
    for i in range(400):
        if i % 5 == 0:
            episode = str(uuid.UUID(int=rng.getrandbits(128)))
        step = {"state": f"s{rng.randrange(50)}", "next_state": f"s{rng.randrange(50)}"}
        step |= {"episode": episode, "action": rng.randrange(3), "reward": rng.gauss(0, 1)}
        report(agent, step)
    tend(server, agent)
    query = """SELECT sum(length(data) + length(rewards)) FROM journal j
        JOIN agents g ON g.id = j.agent_id WHERE g.name = :name"""
    assert server.sql(query, name=agent.name)[0][0] / 400 < 40
