"""Once experience has overruled a wrong expert rule, it stays overruled."""

import pytest

from tests.logs import SARS_COLUMNS, imported
from tests.samples import LINE
from tests.servers import Agent, ok

PLACES = [0, 0.5, 1]
RULES = [{"if": {"x": name}, "then": "wrong"} for name in ("low", "high")]
OPTIONS = {"actions": ["wrong", "right"], "inputs": LINE, "rules": RULES, "gamma": 0.5}
EXPERIENCE = [
    {"state": x, "action": action, "reward": reward, "next_state": x}
    for _ in range(100)
    for x in PLACES
    for action, reward in [("wrong", 0), ("right", 1)]
]
NOTHING_EARNED = {"state": 0, "action": "wrong", "reward": 0, "next_state": 0}


def fit(agent):
    rows = [",".join(map(str, step.values())) for step in EXPERIENCE]
    imported(agent, "\n".join(["s,a,r,sp", *rows]), **SARS_COLUMNS)


def load_a_table(agent):
    source = agent.api.agent("fql", **OPTIONS)
    fit(source)
    ok(agent.api.put(f"{agent.path}/table", content=agent.api.get(f"{source.path}/table").content))


def learn_online(agent):
    agent.learn(*EXPERIENCE)


def preferred(agent):
    """By a query, and by a decision."""
    results = agent.post("/query", states=PLACES)["results"]
    decision = agent.post("/decisions", state=0.5, explore=False)
    return {result["best_action"] for result in results} | {decision["action"]}


@pytest.fixture(params=[fit, load_a_table, learn_online])
def agent(request, api):
    agent = api.agent("fql", **OPTIONS)
    assert preferred(agent) == {"wrong"}
    request.param(agent)
    assert preferred(agent) == {"right"}
    return agent


def test_after_a_transition_that_earns_nothing(agent):
    agent.learn(NOTHING_EARNED)
    assert preferred(agent) == {"right"}


def test_after_gamma_is_raised_and_lowered_again(agent):
    for gamma in 0.9, 0.5:
        agent.patch(gamma=gamma)
        assert preferred(agent) == {"right"}
        agent.learn(NOTHING_EARNED | {"reward": -gamma / 10})  # Each is a reward not seen before.
        assert preferred(agent) == {"right"}
        agent.learn(*EXPERIENCE)
        assert preferred(agent) == {"right"}
        assert agent.value(0.5)["value"] == pytest.approx(1 / (1 - gamma), rel=0.1)


def test_in_copies_and_under_other_settings(api, agent):
    agent.post("/snapshots", name="kept")
    agent.patch(gamma=0.1, replay=0, rules=RULES[:1])
    agent.post("/snapshots/kept/restore")
    loaded = Agent(api, f"{agent.name}-loaded")
    ok(api.put(f"{loaded.path}/archive", content=api.get(f"{agent.path}/archive").content))
    for copy in agent, loaded:
        copy.learn(NOTHING_EARNED)
        assert preferred(copy) == {"right"}
