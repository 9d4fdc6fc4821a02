"""PATCH adds actions, and all that was learned with fewer goes on."""

import pytest
from pytest import approx

from tests.experience.test_relearn import learned, relearn, taught
from tests.journal.agents import cloned, tend, through_an_archive
from tests.samples import PLAIN, SQUARE, refused, wander

FEW, MANY = [0, 1, 2], list(range(10))  # A mask of MANY takes a second byte.
DESIGNS = {
    "table": {"algorithm": "q_learning", "alpha": 0.5},
    "traces": {"algorithm": "q_learning", "trace_decay": 0.8},
    "memory": {"algorithm": "q_learning", "trace_decay": 0.8, "replay": 4},
    "double_q": {"algorithm": "double_q", "trace_decay": 0.5, "inputs": SQUARE},
    "sets": {"algorithm": "fql", "inputs": SQUARE, "initial_value": 0},
}


def with_new_actions(steps):
    renamed = {0: 0, 1: 8, 2: 9}
    return [
        step
        | {name: renamed[step[name]] for name in ("action", "next_action")}
        | {"next_allowed_actions": [renamed[one] for one in step["next_allowed_actions"]]}
        for step in steps
    ]


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_it_learns_as_if_it_always_had_them(server, design):
    """Every earlier transition has a mask, so the new actions were never in the running."""
    api, steps = server.api, wander(120, vectors="inputs" in design)
    before, after = steps[:60], with_new_actions(steps[60:])
    agent = taught(api, design | {"actions": FEW}, before)
    agent.post("/snapshots", name="few")
    assert agent.patch(actions=MANY[::-1])["actions"] == FEW + MANY[:2:-1]
    always = taught(api, design | {"actions": agent.get()["actions"]}, before, after)

    copies = [cloned(agent, snapshot="few"), through_an_archive(agent)]
    for one in agent, *copies:
        one.learn(*after)
        assert one.rows() == always.rows()
    tend(server, agent)
    allowed = [set(row["next_allowed_actions"] or ()) for row in agent.get("/experience")[:60]]
    assert all(one <= set(FEW) for one in allowed)
    relearn(agent)
    assert learned(agent) == learned(always)

    agent.post("/snapshots/few/restore")
    agent.learn(*after)
    assert agent.rows() == always.rows()


def test_a_new_action_starts_at_the_initial_value_and_can_be_chosen(server):
    agent = server.api.agent("q_learning", actions=["a"], **PLAIN | {"initial_value": 2})
    agent.learn({"state": "s", "action": "a", "reward": 0, "terminated": True})
    pending = agent.post("/decisions", state="s")
    agent.patch(actions=["a", "b"])
    assert agent.value("s")["action_values"] == {"a": 1, "b": 2}
    assert agent.post("/decisions", state="s", allowed_actions=["b"])["action"] == "b"
    agent.post(f"/decisions/{pending['id']}/outcome", reward=0, next_state="s")
    agent.learn({"state": "s", "action": "b", "reward": 4, "terminated": True})
    query = "SELECT action, value FROM action_values WHERE agent = :name ORDER BY 1"
    assert server.sql(query, name=agent.name) == [("a", approx(0.5 + 0.45 * 2)), ("b", 3)]


@pytest.mark.parametrize(
    ("design", "actions", "words"),
    [
        ({"algorithm": "sarsa", "actions": [0, 1]}, [1, 2], "only grow"),
        ({"algorithm": "sarsa", "actions": [0]}, [0, 1, 1], "actions"),
        ({"algorithm": "td0"}, [0], "chooses none"),
        ({"algorithm": "sarsa", "environment": "FrozenLake-v1"}, MANY, "environment's"),
        ({**DESIGNS["sets"], "actions": [0], "inference": "blend"}, [0, "x"], "numbers"),
    ],
)
def test_what_cannot_be_added(api, design, actions, words):
    agent = api.agent(**design)
    before = agent.get()
    refused(api.patch(agent.path, json={"actions": actions}), 422, words)
    assert agent.get() == before
