"""A cautious fit stays cautious while the agent goes on learning online."""

import pytest

from tests.logs import imported

LOG = "state,action,reward,terminated\n" + "s,good,0,true\ns,good,2,true\n" * 500


@pytest.mark.parametrize("alpha", [0.1, "1/n"])
@pytest.mark.parametrize("actions", [["good", "new"], ["new", "good"]])
def test_one_lucky_transition_changes_no_choice_but_many_do(api, alpha, actions):
    agent = api.agent("q_learning", actions=actions, alpha=alpha)
    imported(agent, LOG)
    lucky = {"state": "s", "action": "new", "reward": 50, "terminated": True}
    agent.learn(lucky)
    assert agent.get("/value", state="s")["best_action"] == "good"
    agent.learn(*[lucky | {"reward": 3}] * 40)
    assert agent.get("/value", state="s")["best_action"] == "new"
