"""What a learner keeps beside its table comes back whole from the database and from copies."""

import pytest
from pytest import approx

from tests.logs import SARS_COLUMNS, imported, values
from tests.samples import SQUARE, wander
from tests.servers import Agent, ok
from tests.turns import BY_REPLAY, BY_TRACES, first_steps, last_steps

SETS = [item | {"sets": 3} for item in SQUARE]
LEARNERS = {
    # With no inputs, traces or replay, its rows are fetched as they are needed.
    "double_q": {"algorithm": "double_q", "alpha": "1/n"},
    "double_q with traces": {"algorithm": "double_q", "alpha": "1/n", "trace_decay": 0.8},
    "double_q on bins": {"algorithm": "double_q", "inputs": SQUARE},
    "double_q on sets": {"algorithm": "double_q", "inputs": SETS, "replay": 20, "trace_decay": 0.5},
    "default fql": {"algorithm": "fql", "inputs": SETS},
}


def reload(agent):
    """After any PATCH, the server reads the agent from the database again."""
    agent.patch(frozen=False)


def cells(agent):
    return agent.get("/table")["cells"]


@pytest.mark.parametrize("kind", LEARNERS)
def test_reloads_and_copies_change_no_bit(api, kind):
    steps = wander(150, vectors="inputs" in LEARNERS[kind])
    undisturbed, agent = (api.agent(actions=[0, 1, 2], **LEARNERS[kind]) for _ in range(2))
    undisturbed.learn(*steps)

    for start in range(0, 60, 10):
        agent.learn(*steps[start : start + 10])
        reload(agent)
    agent.post("/snapshots", name="kept")
    agent.learn(*steps[:20])
    agent.post("/snapshots/kept/restore")
    agent.learn(*steps[60:90])

    clone, loaded = Agent(api, f"{agent.name}-clone"), Agent(api, f"{agent.name}-loaded")
    agent.post("/clone", name=clone.name)
    clone.learn(*steps[90:120])
    ok(api.put(f"{loaded.path}/archive", content=api.get(f"{clone.path}/archive").content))
    loaded.learn(*steps[120:])
    assert cells(loaded) == cells(undisturbed)


@pytest.mark.parametrize("source", ["fit", "loaded table"])
def test_both_tables_of_double_q_start_from_a_new_table(api, source):
    options = {"actions": ["x", "y"], "alpha": 0.5, "gamma": 0.5}
    agent = api.agent("double_q", **options)
    fitted = agent if source == "fit" else api.agent("q_learning", **options)
    imported(fitted, "s,a,r,sp,terminated\na,x,2,b,no\nb,x,4,,yes\nb,y,8,,yes\n", **SARS_COLUMNS)
    if source == "loaded table":
        ok(api.put(f"{agent.path}/table", content=api.get(f"{fitted.path}/table").content))
    assert values(agent) == approx({"a": 6, "b": 8})

    # Whichever table learns it, the logged transition is no surprise.
    step = {"state": "a", "action": "x", "reward": 2, "next_state": "b"}
    agent.learn(*[step] * 10)
    assert values(agent) == approx({"a": 6, "b": 8})
    # δ = 10 + 0.5 · 8 − 6 = 8. One table gains 4, so their mean gains 2.
    reload(agent)
    agent.learn(step | {"reward": 10})
    assert values(agent) == approx({"a": 8, "b": 8})


@pytest.mark.parametrize(("options", "credit"), [BY_TRACES, BY_REPLAY])
def test_1_001_episodes_taking_turns_all_get_their_credit(api, options, credit):
    agent = api.agent(**options)
    for steps in first_steps, last_steps:
        for episodes in range(400), range(400, 1_001):
            agent.post("/transitions", columns=steps(episodes))
            reload(agent)
    firsts = [value for state, value in values(agent).items() if state.startswith("first")]
    assert firsts == approx([credit] * 1_001)


def test_episodes_that_the_memory_has_forgotten_get_their_credit(api):
    options, credit = BY_REPLAY
    agent = api.agent(**options)
    agent.post("/transitions", columns=first_steps(range(50)))
    others = {"state": ["other"] * 20_000, "reward": [0] * 20_000, "terminated": [True] * 20_000}
    agent.post("/transitions", columns=others)
    for episodes in range(25), range(25, 50):
        reload(agent)
        agent.post("/transitions", columns=last_steps(episodes))
    assert [values(agent)[f"first{i}"] for i in (0, 24, 25, 49)] == approx([credit] * 4)
