"""What a policy would earn, from the journal alone."""

import random

import pytest
from pytest import approx

from tests.logs import imported, send
from tests.samples import LINE, refused
from tests.servers import Agent

OFFERS = ["none", "small", "large"]
UNIT = {"name": "state", "low": 0, "high": 1}


def visits(count, seed, gain=0.0, states=2):
    """One-step episodes in which `large` earns `gain` more than the others, amid much noise."""
    rng = random.Random(seed)
    return [
        {
            "episode": f"{seed}-{i}",
            "state": rng.randrange(states),
            "action": (action := rng.choice(OFFERS)),
            "reward": rng.gauss(10 + gain * (action == "large"), 3),
            "terminated": True,
        }
        for i in range(count)
    ]


def as_csv(rows):
    return "".join(",".join(map(str, line)) + "\n" for line in [rows[0], *map(dict.values, rows)])


def holds(interval, truth):
    return interval["low"] < truth < interval["high"]


@pytest.mark.parametrize(
    "design",
    [
        {"algorithm": "q_learning"},
        {"algorithm": "q_learning", "inputs": [UNIT | {"bins": 2}]},
        {"algorithm": "fql", "inputs": [UNIT | {"sets": 2}]},
    ],
    ids=["table", "bins", "sets"],
)
@pytest.mark.parametrize("method", ["fit", "replay"])
def test_a_real_gain_is_found(api, design, method):
    agent = api.agent(actions=OFFERS, alpha="1/n", **design)
    imported(agent, as_csv(visits(3_000, 1, gain=3)), method=method)
    found = agent.post("/estimate", confidence=0.99)
    assert (found["verdict"], found["reason"], found["episodes"]) == ("better", None, 3_000)
    assert holds(found, 13) and holds(found["logged"], 11) and holds(found["gain"], 2)
    assert found["support"] == approx(1)
    assert agent.post("/estimate", policy="logged")["value"] == approx(found["logged"]["value"])


@pytest.mark.parametrize("how", ["fit", "online", "clone", "same file", "same batch", "snapshot"])
def test_a_policy_is_not_scored_on_the_noise_that_chose_it(api, how):
    """Every action is worth 10, but each state's luckiest seems to be worth about 11."""
    rows, design = visits(6_000, 2, states=300), {"actions": OFFERS, "caution": 0, "alpha": "1/n"}
    agent, other = (api.agent("q_learning", **design) for _ in range(2))
    for one in (agent, other) if how.startswith("same") else (agent,):
        one.learn(*rows) if how in ("online", "same batch") else imported(one, as_csv(rows))
    if how == "clone":
        other = Agent(api, agent.post("/clone", name=f"{agent.name}-2")["name"])
    policy = "best" if how in ("fit", "online") else {"agent": other.name}
    if how == "snapshot":
        agent.post("/snapshots", name="early")
        agent.learn(*visits(6_000, 3, states=300))
        policy = {"agent": agent.name, "snapshot": "early"}
    found = agent.post("/estimate", policy=policy)
    assert (found["verdict"], found["value"]) == ("unclear", approx(10, abs=0.3))
    assert found["episodes"] == 6_000


def test_a_table_or_an_independent_agent_is_scored_as_it_is(api):
    agent, other = (api.agent("q_learning", actions=OFFERS) for _ in range(2))
    agent.learn(*visits(3_000, 4, gain=3))
    other.learn(*({"state": s, "action": "none", "reward": 1, "terminated": True} for s in (0, 1)))
    for policy in {"agent": other.name}, {"table": {"0": "none", "1": {"none": 0.5, "small": 0.5}}}:
        found = agent.post("/estimate", policy=policy)
        assert (found["verdict"], holds(found, 10)) == ("worse", True)


def test_on_a_span_the_policy_still_has_what_it_learned_elsewhere(api):
    """The first batch teaches it to avoid `large`, which the second shows to be the best."""
    agent = api.agent("q_learning", actions=OFFERS, alpha="1/n")
    agent.learn(*visits(3_000, 7, gain=-30))
    agent.learn(*visits(3_000, 8, gain=3))
    found = agent.post("/estimate", from_version=2)
    assert (found["verdict"], found["episodes"], holds(found, 10)) == ("worse", 3_000, True)


def test_without_support_it_is_unclear_and_says_why(api):
    agent = api.agent("q_learning", actions=[*OFFERS, "huge"])
    agent.learn(*visits(500, 5))
    found = agent.post("/estimate", policy={"table": {"0": "huge", "1": "huge"}})
    assert (found["verdict"], found["support"]) == ("unclear", 0)
    assert "evidence" in found["reason"]


def test_an_id_that_is_used_again_begins_another_episode(api):
    agent = api.agent("td0", gamma=1)
    for first, reward in ("a", 1), ("b", 3):
        agent.learn(
            *[{"episode": "same", "state": first, "reward": reward, "terminated": True}] * 40
        )
    found = agent.post("/estimate")
    assert (found["episodes"], found["value"]) == (80, approx(2))


def test_what_cannot_be_estimated_is_refused(api):
    agent = api.agent("q_learning", environment="FrozenLake-v1")
    refused(agent.send("/estimate"), 422, "no experience")
    steps = agent.post("/step", steps=100)["steps"]
    agent.learn(*({name: step[name] for name in step.keys() - {"td_error"}} for step in steps))
    refused(agent.send("/estimate"), 422, "snapshot")
    refused(agent.send("/estimate", policy={"agent": "nobody"}), 422, "no agent")
    refused(agent.send("/estimate", policy={"table": {"0": 9}}), 422, "unknown")
    refused(agent.send("/estimate", confidence=1), 422, "confidence")

    blend = api.agent("fql", actions=[0, 1], inputs=LINE, inference="blend")
    decision = blend.post("/decisions", state=[0.5])
    blend.post(f"/decisions/{decision['id']}/outcome", reward=1, terminated=True)
    refused(blend.send("/estimate"), 422, "rollout")


def test_logged_probabilities_correct_for_what_only_the_logger_saw(api):
    """Big spenders mostly get the large offer, which itself changes nothing."""
    rng, rows = random.Random(6), []
    for _ in range(6_000):
        is_big = rng.random() < 0.5
        is_large = rng.random() < (chance := 0.8 if is_big else 0.2)
        row = {"state": 0, "action": "large" if is_large else "none", "terminated": True}
        rows.append(
            row | {"reward": rng.gauss(10 * is_big, 1), "p": chance if is_large else 1 - chance}
        )
    agent = api.agent("q_learning", actions=OFFERS)
    refused(send(agent, as_csv(rows), probability="reward"), 422, "probability")
    imported(agent, as_csv(rows), probability="p")
    found = agent.post("/estimate")
    assert (found["verdict"], holds(found, 5)) == ("unclear", True)


def test_a_column_that_is_only_named_probability_is_left_alone(api):
    log = "state,action,reward,terminated,probability\n0,none,1,1,high\n"
    assert "probability" not in imported(api.agent("q_learning", actions=OFFERS), log)["mapping"]


@pytest.mark.parametrize("part", [slice(1_800), slice(1_200, None), slice(None, None, -1)])
def test_rows_that_another_agent_has_too_are_left_out(api, part):
    rows = [row | {"episode": i} for i, row in enumerate(visits(3_000, 11, states=100))]
    agent, other = (api.agent("q_learning", actions=OFFERS, caution=0) for _ in range(2))
    imported(agent, as_csv(rows))
    imported(other, as_csv(rows[part]))
    reply = agent.send("/estimate", policy={"agent": other.name})
    if part.step:
        refused(reply, 422, "may have learned")
    else:
        assert (reply.json()["episodes"], holds(reply.json(), 10)) == (1_200, True)


def test_a_loaded_table_may_have_come_from_the_journal(api):
    agent = api.agent("q_learning", actions=OFFERS)
    imported(agent, as_csv(visits(1_000, 12, states=40)))
    table = api.get(f"{agent.path}/table", params={"format": "csv"}).content
    api.put(f"{agent.path}/table", params={"format": "csv"}, content=table).raise_for_status()
    refused(agent.send("/estimate"), 422, "may have learned")


def test_a_forbidden_action_earns_nothing(api):
    """In `u`, `b` earns 10, and the logger takes it whenever it is allowed."""
    agent, rows = api.agent("q_learning", actions=["a", "b"], gamma=1), []
    for i in range(200):
        first = {"episode": i, "state": "s", "action": "a", "reward": 0, "next_state": "u"}
        last = {"episode": i, "state": "u", "action": "b", "reward": 10, "terminated": True}
        if i % 2:
            first, last = (
                first | {"next_allowed_actions": ["a"]},
                last | {"action": "a", "reward": 0},
            )
        rows += [first, last]
    agent.learn(*rows)
    found = agent.post("/estimate", policy={"table": {"s": "a", "u": "b"}})
    assert (found["verdict"], found["value"]) == ("unclear", approx(5))


def test_one_row_decides_nothing(api):
    agent = api.agent("q_learning", actions=OFFERS)
    usual = [{"state": 0, "action": "none", "reward": i % 2, "terminated": True} for i in range(99)]
    agent.learn(usual[0])
    assert agent.post("/estimate", policy="logged")["low"] is None
    agent.learn(*usual, usual[0] | {"action": "large", "reward": 50})
    found = agent.post("/estimate", policy={"table": {"0": "large"}})
    assert (found["verdict"], holds(found["gain"], 0)) == ("unclear", True)
    assert agent.post("/estimate")["verdict"] == "unclear"
    refused(agent.send("/estimate", policy={"table": {"9": "large"}}), 422, "no state")
    refused(agent.send("/estimate", to_version=9), 422, "no version 9")


def test_undiscounted_rewards_that_never_end_have_no_value(api):
    agent = api.agent("td0", gamma=1)
    agent.learn(*[{"state": 0, "reward": 1, "next_state": 0}] * 50)
    refused(agent.send("/estimate"), 422, "no episode ends")
