"""/td-errors shows only what was measured."""

import pytest

from tests.logs import imported
from tests.servers import ok

LOG = "episode,state,reward\n" + "".join(f"{i},a,4\n" for i in range(1_000))


def history(agent):
    shown = agent.get("/td-errors")
    return shown["updates"], shown["mean_abs_td_error"]


def ending(reward, state="a"):
    return {"state": state, "reward": reward, "terminated": True}


@pytest.fixture(params=["fit", "loaded table"])
def agent(request, api):
    """With V(a) = 4, from 1,000 transitions."""
    agent = api.agent("td0", alpha=0.5)
    imported(agent, LOG)
    if request.param == "loaded table":
        table, agent = api.get(f"{agent.path}/table").content, api.agent("td0", alpha=0.5)
        agent.learn(ending(100))
        ok(api.put(f"{agent.path}/table", content=table))
    return agent


def test_the_history_starts_after_a_new_table(agent):
    assert history(agent) == ([], [])
    agent.learn(ending(10), ending(5))  # δ = 10 − 4, and then 5 − 7
    assert history(agent) == ([1_001, 1_002], [6, 2])


def test_stretches_merge_with_no_unmeasured_zeros(agent):
    agent.learn(*(ending(i, state=i) for i in range(1, 66)))  # δ = 1, 2, ..., 65
    ends, means = history(agent)
    assert ends == [*range(1_002, 1_065, 2), 1_065]
    assert means == [i - 0.5 for i in range(2, 65, 2)] + [65]
