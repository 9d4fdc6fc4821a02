"""Giving an agent a share of the decisions that a present system makes."""

import math
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pytest import approx

from service.experience import rewards
from tests.samples import LINE, PLAIN, refused
from tests.servers import Agent, Server

ACTIONS = ["old", "new", "odd"]


def informed(api, **settings):
    """It knows that `new` is the best in the state 0.5."""
    agent = api.agent("q_learning", actions=ACTIONS, **PLAIN | {"epsilon": 0} | settings)
    agent.learn({"state": [0.5], "action": "new", "reward": 5, "terminated": True})
    return agent


def decide(agent, **request):
    return agent.post("/decisions", **{"state": [0.5], "baseline_action": "old"} | request)


def decide_each(agent, episodes, **request):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda one: decide(agent, episode=one, **request), episodes))


def is_likely(count, total, probability):
    return abs(count - total * probability) < 3.5 * math.sqrt(
        total * probability * (1 - probability)
    )


def test_at_0_the_agent_only_watches_and_learns(api):
    agent = informed(api, rollout=0, epsilon=1)
    replies = decide_each(agent, [None, *range(30)])
    taken = {(one["action"], one["source"], one["probability"], one["guess"]) for one in replies}
    assert taken == {("old", "baseline", 1, False)}
    agent.post(f"/decisions/{replies[0]['id']}/outcome", reward=2, terminated=True)
    assert agent.value([0.5])["action_values"]["old"] == 1
    assert agent.get("/experience")[-1]["source"] == "baseline"
    assert agent.get("/rewards")["rollout"] is None
    assert decide(agent, baseline_action=None, explore=False)["action"] == "new"


def test_a_tenth_of_episodes_each_wholly_on_any_replica_and_they_stay_as_it_grows(server):
    agent = informed(server.api, rollout=0.1)

    def given_to(replica):
        replies = decide_each(replica, range(400))
        return {i for i, one in enumerate(replies) if one["source"] == "agent"}

    tenth = given_to(agent)
    assert is_likely(len(tenth), 400, 0.1)
    with Server(server.database_url, no_worker=True) as other:
        assert given_to(Agent(other.api, agent.name)) == tenth
    agent.patch(rollout=0.5)
    assert is_likely(len(half := given_to(agent)), 400, 0.5)
    assert tenth < half


@pytest.mark.parametrize("inference", [None, "vote", "strongest"])
def test_probability_is_how_often_the_action_is_taken(api, inference):
    agent = informed(api, rollout=0.5, epsilon=0.6)
    if inference:
        design = PLAIN | {"inputs": LINE, "inference": inference, "rollout": 0.5, "epsilon": 0.6}
        agent = api.agent("fql", actions=ACTIONS, **design)
        agent.learn({"state": [0.4], "action": "new", "reward": 5, "terminated": True})
    replies = decide_each(agent, [None] * 500, state=[0.4] if inference else [0.5])
    expected = {"old": 0.5 + 0.5 * 0.2, "new": 0.5 * 0.6, "odd": 0.5 * 0.2}
    assert all(one["probability"] == approx(expected[one["action"]]) for one in replies)
    counts = Counter(one["action"] for one in replies)
    assert all(is_likely(counts[action], 500, share) for action, share in expected.items())
    assert {(one["action"], one["source"]) for one in replies} == {
        *(("old", "baseline"), ("old", "explore"), ("new", "agent"), ("odd", "explore"))
    }


def test_an_unknown_state_gives_the_baseline_or_else_a_guess(api):
    agent = informed(api, epsilon=0.5)
    for reply in decide_each(agent, range(10), state="unknown"):
        assert (reply["action"], reply["source"], reply["probability"]) == ("old", "baseline", 1)
    assert agent.post("/decisions", state="unknown")["guess"] is True
    assert agent.post("/decisions", state=[0.5])["guess"] is False
    assert decide(agent, allowed_actions=["old", "odd"])["source"] == "baseline"
    refused(agent.send("/decisions", state=0, baseline_action="none"), 422, "baseline_action")
    barred = {"baseline_action": "old", "allowed_actions": ["new"]}
    refused(agent.send("/decisions", state=0, **barred), 422, "allowed_actions")


@pytest.mark.parametrize(("gain", "verdict"), [(1, "better"), (0, "unclear"), (-1, "worse")])
def test_the_comparison_covers_a_known_gain(api, gain, verdict):
    """Episodes have two steps, and a luck that both share."""
    agent, rng = informed(api, rollout=0.4), random.Random(1)
    luck, drawn = [rng.gauss(3, 0.7) for _ in range(120)], Counter()
    for step, replies in enumerate([decide_each(agent, range(120)) for _ in range(2)]):
        for episode, reply in enumerate(replies):
            drawn[reply["source"]] += step
            reward = luck[episode] + gain * (reply["action"] == "new")
            ending = {"terminated": True} if step else {"next_state": [0.5]}
            agent.post(f"/decisions/{reply['id']}/outcome", reward=reward, **ending)
    result = agent.get("/rewards")["rollout"]
    assert {group: result[group]["count"] for group in ("agent", "baseline")} == drawn
    assert result["gain"]["low"] < 2 * gain < result["gain"]["high"]
    margin = 2 * 1.4 * math.sqrt(1 / drawn["agent"] + 1 / drawn["baseline"])
    assert result["gain"]["high"] - result["gain"]["value"] == approx(margin, rel=0.2)
    assert result["verdict"] == verdict


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, count: rng.normal(size=count),
        lambda rng, count: 1.0 * (rng.random(count) < 0.03),
        lambda rng, count: rng.lognormal(0, 1.5, count),
    ],
    ids=["normal", "rare clicks", "heavy tail"],
)
def test_a_tenth_that_earns_the_same_seldom_gets_a_verdict(draw):
    rng = np.random.default_rng(0)
    results = [rewards.compared(draw(rng, 50), draw(rng, 450), 0.1) for _ in range(1_000)]
    assert sum(result.verdict != "unclear" for result in results) <= 60


def test_a_good_season_after_the_share_is_raised_is_not_the_agents_gain(api):
    agent = informed(api)
    for share, usual in (0.3, 0), (0.7, 5):
        agent.patch(rollout=share)
        for i in range(150):
            decision = decide(agent, baseline_action="new")
            agent.post(
                f"/decisions/{decision['id']}/outcome", reward=usual + i % 2, terminated=True
            )
    found = agent.get("/rewards")["rollout"]
    assert (found["share"], found["agent"]["count"] + found["baseline"]["count"]) == (0.7, 150)
    assert found["gain"]["value"] == approx(0, abs=0.4)
