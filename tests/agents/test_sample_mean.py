"""alpha "1/n" gives the sample mean, or is refused."""

import pytest

from tests.samples import LINE, refused

FQL = {"actions": ["go"], "inputs": LINE}


def mean_learned(agent, state):
    step = {"state": state, "action": "go", "terminated": True}
    agent.learn(*(step | {"reward": reward} for reward in (6, 9, 8, 2)))
    return agent.value(state)["value"]


@pytest.mark.parametrize("algorithm", ["td0", "q_learning", "sarsa", "expected_sarsa"])
def test_in_a_table(api, algorithm):
    assert mean_learned(api.agent(algorithm, actions=["go"], alpha="1/n"), "a") == 6.25


@pytest.mark.parametrize("state", [0, 0.25])
def test_for_fql_whose_default_is_replay(api, state):
    agent = api.agent("fql", **FQL, alpha="1/n")
    assert (agent.get()["replay"], mean_learned(agent, state)) == (0, pytest.approx(6.25))


def test_a_patch_to_it_turns_replay_off(api):
    agent = api.agent("fql", **FQL)
    assert agent.patch(alpha="1/n")["replay"] == 0
    assert mean_learned(agent, 0) == 6.25


def test_it_is_refused_with_replay(api):
    pair = {"alpha": "1/n", "replay": 8}
    creation = {"name": "never-made", "algorithm": "fql", **FQL, **pair}
    refused(api.post("/agents", json=creation), 422, "sample mean")
    for settings, change in ({}, pair), ({"alpha": "1/n"}, {"replay": 8}):
        agent = api.agent("fql", **FQL, **settings)
        before = agent.get()
        refused(api.patch(agent.path, json=change), 422, "sample mean")
        assert agent.get() == before
