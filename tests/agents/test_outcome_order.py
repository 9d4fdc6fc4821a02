"""An episode's outcomes are learned in the order of their decisions, however they arrive."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
from pytest import approx

from service.agents.outcomes import MOST_WAITING
from tests.samples import refused
from tests.servers import Agent, Server, eventually

TRACED = {"actions": ["go"], "alpha": 0.5, "gamma": 1, "trace_decay": 0.8}
CREDIT = [0.256, 0.32, 0.4, 0.5]  # α λ^k, for k steps before the reward


class Chain:
    """An episode's decisions, in the states 0, 1 and so on. The last step earns 1."""

    def __init__(self, agent, length=4, episode="e"):
        self.agent, self.states = agent, [f"{episode}/{i}" for i in range(length)]
        self.ids = [agent.post("/decisions", state=s, episode=episode)["id"] for s in self.states]

    def send(self, i, through=None, **changes):
        outcome = {"reward": 1, "terminated": True}
        if i + 1 < len(self.states):
            outcome = {"reward": 0, "next_state": self.states[i + 1]}
        route = f"/decisions/{self.ids[i]}/outcome"
        return (through or self.agent).send(route, **outcome | changes)

    def report(self, *order):
        return [self.send(i).json()["applied"] for i in order]

    def statuses(self):
        return [self.agent.get(f"/decisions/{one}")["status"] for one in self.ids]

    def values(self):
        return [one["value"] for one in self.agent.post("/query", states=self.states)["results"]]


def make_overdue(server, agent, decision):
    server.sql(
        """UPDATE decisions SET expires_at = expires_at - 86400 WHERE number = :number
            AND agent_id = (SELECT id FROM agents WHERE name = :name)""",
        number=int(decision.partition("-")[0]),
        name=agent.name,
    )


def hourly(api, **settings):
    return api.agent("q_learning", **TRACED | {"decision_ttl": 3_600} | settings)


def test_every_order_gives_the_same_credit(api):
    agent = hourly(api)
    for i, order in enumerate(itertools.permutations(range(4))):
        chain = Chain(agent, episode=i)
        assert chain.report(*order) == [1] * 4
        assert chain.values() == approx(CREDIT), order
    assert [row["decision"] for row in agent.get("/experience")] == list(range(1, 97))


def test_every_order_gives_the_same_table_with_replay(api):
    in_order, shuffled = hourly(api, replay=4), hourly(api, replay=4)
    for i, order in enumerate(itertools.permutations(range(4))):
        Chain(in_order, episode=i).report(0, 1, 2, 3)
        Chain(shuffled, episode=i).report(*order)
    assert shuffled.rows() == in_order.rows()
    assert shuffled.value("0/0")["value"] > 0.25


def test_outcomes_sent_at_once_to_two_replicas(server):
    agent = hourly(server.api)
    with Server(server.database_url, no_worker=True) as other, ThreadPoolExecutor(8) as pool:
        replicas = agent, Agent(other.api, agent.name)
        for i, order in enumerate(itertools.permutations(range(4))):
            chain = Chain(agent, episode=i)
            sent = [pool.submit(chain.send, step, one) for step in order for one in replicas]
            assert sum(reply.result().json()["applied"] for reply in sent) == 4
            assert chain.values() == approx(CREDIT), order
    assert agent.get()["updates"] == 96


def test_a_waiting_outcome_may_be_repeated_but_not_changed(api):
    chain = Chain(hourly(api))
    assert chain.report(3, 3, 1) == [1, 0, 1]
    refused(chain.send(3, reward=2), 409, "different outcome")
    assert chain.statuses() == ["pending", "waiting", "pending", "waiting"]
    assert chain.agent.get(f"/decisions/{chain.ids[3]}")["outcome"]["reward"] == 1
    assert (chain.agent.get()["updates"], chain.agent.get("/experience")) == (0, [])
    assert chain.report(0) == [1]
    assert chain.statuses() == ["learned", "learned", "pending", "waiting"]
    assert chain.report(2, 3) == [1, 0]
    assert chain.values() == approx(CREDIT)


def test_without_traces_nothing_waits(api):
    chain = Chain(hourly(api, trace_decay=0))
    chain.report(3)
    assert chain.values() == [0, 0, 0, 0.5]


@pytest.mark.parametrize(
    ("default_reward", "values"), [(None, [0, 0, 0.4, 0.5]), (-1, [-0.4, -0.5, 0.4, 0.5])]
)
def test_a_decision_that_expires_in_the_middle_breaks_the_episode(server, default_reward, values):
    chain = Chain(hourly(server.api, default_reward=default_reward))
    chain.report(3, 0, 2)
    make_overdue(server, chain.agent, chain.ids[1])
    eventually(lambda: chain.statuses() == ["learned", "expired", "learned", "learned"])
    assert chain.values() == approx(values)
    refused(chain.send(1), 410, "expired")


def test_an_outcome_waits_no_longer_than_its_own_decision_lasts(server):
    chain = Chain(hourly(server.api))
    chain.report(3)
    make_overdue(server, chain.agent, chain.ids[3])
    eventually(lambda: chain.statuses() == ["pending", "pending", "pending", "learned"], 30)
    assert chain.values() == [0, 0, 0, 0.5]
    assert chain.agent.get("/rewards")["expired_decisions"] == 0


def test_too_many_outcomes_stop_waiting_for_a_missing_one(api):
    chain = Chain(hourly(api), length=MOST_WAITING + 2)
    chain.report(*range(MOST_WAITING + 1, 1, -1))
    assert chain.agent.get()["updates"] == 0
    chain.report(1)
    assert chain.agent.get()["updates"] == MOST_WAITING + 1
    assert chain.values()[-4:] == approx(CREDIT)
    assert chain.report(0) == [1]


def test_a_huge_reward_is_learned_at_once_and_frees_those_behind_it(api):
    chain = Chain(hourly(api))
    chain.report(1, 2, 3)
    assert chain.send(0, reward=1e200).is_success
    assert chain.statuses() == ["learned"] * 4
    assert chain.values() == approx([0.5e200, *CREDIT[1:]])


def test_waiting_outcomes_outlast_a_relearning(api):
    chain = Chain(hourly(api))
    chain.report(0, 3, 2)
    assert api.ended(f"/runs/{chain.agent.post('/relearn')['id']}")["status"] == "succeeded"
    chain.report(1)
    assert chain.values() == approx(CREDIT)
