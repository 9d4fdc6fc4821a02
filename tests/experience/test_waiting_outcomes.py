"""An outcome that was acknowledged, and waits for earlier ones, outlasts a change of table."""

from tests.logs import imported
from tests.samples import refused
from tests.servers import eventually


def with_one_waiting(api, **settings):
    agent = api.agent("q_learning", actions=["a"], trace_decay=0.8, **settings)
    _, second = (agent.post("/decisions", state=state, episode="e") for state in (0, 1))
    agent.post(f"/decisions/{second['id']}/outcome", reward=7, next_state=2)
    return agent, f"/decisions/{second['id']}"


def test_settings_that_could_not_learn_it_are_refused(api):
    agent, decision = with_one_waiting(api)
    for algorithm in "sarsa", "td0":
        refused(agent.send("/relearn", settings={"algorithm": algorithm}), 422, "waiting")
    assert agent.get(decision)["status"] == "waiting"


def test_it_is_learned_after_a_fit(api):
    agent, decision = with_one_waiting(api, decision_ttl=3)
    imported(agent, "state,action,reward,terminated\n5,a,1,true\n")
    eventually(lambda: agent.get(decision)["status"] == "learned")
    assert agent.get("/value", state=1)["visits"] == 1
