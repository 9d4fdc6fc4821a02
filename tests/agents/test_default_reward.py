"""Decisions that expire: what they are learned with, and how they are counted."""

import re
import sys

from pytest import approx

from tests.agents.test_outcome_order import TRACED, Chain
from tests.samples import refused
from tests.servers import Agent, Server, eventually

CLICKS = {"actions": ["ad"], "alpha": "1/n", "default_reward": 0, "decision_ttl": 3_600}


def make_all_overdue(server, agent):
    server.sql(
        """UPDATE decisions SET expires_at = expires_at - 7200
            WHERE status = 'pending' AND agent_id = (SELECT id FROM agents WHERE name = :name)""",
        name=agent.name,
    )


def counts_in_sql(server, agent):
    query = "SELECT pending, expired FROM decision_counts WHERE agent = :name"
    return server.sql(query, name=agent.name)[0]


def let_all_expire(server, agent):
    make_all_overdue(server, agent)
    eventually(lambda: counts_in_sql(server, agent)[0] == 0, 60)


def show(agent, count, state="page"):
    return [agent.post("/decisions", state=state)["id"] for _ in range(count)]


def click(agent, decision):
    return agent.send(f"/decisions/{decision}/outcome", reward=1, terminated=True)


def metrics(server):
    text = server.api.get(f"{server.url}/metrics").text
    return {name: float(value) for name, value in re.findall(r"^(qstead_.*) (\S+)$", text, re.M)}


def with_limits(**limits):
    """The command line of a qstead whose stated limits are small enough to reach."""
    lowered = f"from service.schemas import limits; vars(limits).update({limits})"
    return [sys.executable, "-c", f"{lowered}; import service.cli.__main__"]


def test_one_click_in_ten_is_learned_once_by_two_servers_and_counted(new_database):
    url = new_database()
    with Server(url, no_worker=True) as server, Server(url, no_worker=True) as other:
        agent = server.api.agent("q_learning", "ads", **CLICKS)
        shown = show(agent, 100) + show(Agent(other.api, "ads"), 100)
        for decision in shown[::10]:
            click(agent, decision)

        def check_counts(*expected):
            rewards, gauges = agent.get("/rewards"), metrics(other)
            assert (rewards["pending_decisions"], rewards["expired_decisions"]) == expected
            assert counts_in_sql(server, agent) == expected
            names = (f'qstead_decisions{{status="{one}"}}' for one in ("pending", "expired"))
            assert tuple(gauges[name] for name in names) == expected

        check_counts(180, 0)
        let_all_expire(server, agent)
        check_counts(0, 180)
        assert (agent.value("page")["value"], agent.value("page")["visits"]) == (approx(0.1), 200)
        assert sorted(row["decision"] for row in agent.get("/experience")) == list(range(1, 201))
        for name, total in ("qstead_rewards_total", 200), ("qstead_reward_sum", 20):
            series = f'{name}{{agent="ads",source="agent"}}'
            assert metrics(server).get(series, 0) + metrics(other).get(series, 0) == total

        refused(click(agent, shown[1]), 410, "expired")
        record = agent.get(f"/decisions/{shown[1]}")
        assert (record["status"], record["outcome"]["reward"]) == ("expired", 0)

        for _ in range(110):
            server.api.agent("td0").learn({"state": 0, "reward": 1, "terminated": True})
        counted = {name: n for name, n in metrics(server).items() if "rewards_total" in name}
        assert len(counted) == 101
        assert counted['qstead_rewards_total{agent="(others)",source="batch"}'] == 11


def test_a_decision_expires_by_its_ttl_but_not_while_the_agent_is_frozen(api):
    frozen = api.agent("q_learning", **CLICKS | {"decision_ttl": 0.5, "frozen": True})
    live = api.agent("q_learning", **CLICKS | {"decision_ttl": 0.5, "default_reward": -2})
    [decision], _ = show(frozen, 1), show(live, 1)
    eventually(lambda: live.get()["updates"])
    assert live.value("page")["value"] == -2
    assert frozen.get(f"/decisions/{decision}")["status"] == "pending"
    assert frozen.get()["updates"] == 0
    frozen.patch(frozen=False)
    assert eventually(lambda: frozen.get()["updates"]) == 1


def test_what_was_overdue_at_a_freeze_is_learned_only_after_it(server):
    agent, witness = (server.api.agent("q_learning", **CLICKS) for _ in range(2))
    show(agent, 3), show(witness, 1)
    agent.patch(frozen=True)
    make_all_overdue(server, agent)
    let_all_expire(server, witness)
    assert (agent.get()["updates"], agent.get("/rewards")["expired_decisions"]) == (0, 3)
    agent.patch(frozen=False)
    assert eventually(lambda: agent.get()["updates"]) == 3
    assert agent.get("/rewards")["expired_decisions"] == 3


def test_null_turns_it_off_and_other_changes_leave_it(server):
    agent = server.api.agent("q_learning", **CLICKS)
    assert agent.patch(gamma=0.5)["default_reward"] == 0
    show(agent, 2)
    assert agent.patch(default_reward=None)["default_reward"] is None
    let_all_expire(server, agent)
    assert (agent.get()["updates"], counts_in_sql(server, agent)) == (0, (0, 2))


def test_nothing_is_lost_or_stuck_at_an_agents_limits(new_database):
    program = with_limits(CELLS=2_000, DECISIONS=5)
    with Server(new_database(), program=program, no_worker=True, retention=1) as server:
        full = server.api.agent("q_learning", **CLICKS | {"actions": list(range(1_000))})
        for state in "one", "two", "too many", "one":
            show(full, 1, state)
        let_all_expire(server, full)
        assert [row["state"] for row in full.get("/experience")] == ["one", "two", "one"]

        busy = server.api.agent("q_learning", **TRACED, default_reward=-1)
        chain = Chain(busy, length=2)
        chain.report(1)
        show(busy, 5)  # The chain's two decisions are now more than the agent keeps.
        eventually(lambda: busy.get()["updates"] == 2, 60)
        assert chain.values() == [-0.5, 0.5]
