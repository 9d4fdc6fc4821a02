"""Live decisions, their outcomes, masks and expert rules."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.samples import LINE, PLAIN, refused
from tests.servers import Server, eventually

END = {"reward": 8, "terminated": True}
RULES = [{"if": {"x": "low"}, "then": -1}, {"if": {"x": "high"}, "then": 1}]


def outcome(agent, decision, **body):
    return agent.send(f"/decisions/{decision['id']}/outcome", **body)


def pending(agent, status="pending"):
    return [one["id"] for one in agent.api.items(f"{agent.path}/decisions", status=status, limit=2)]


def test_outcomes_come_late_out_of_order_and_repeatedly(api):
    agent = api.agent("q_learning", actions=["a"], alpha=1, gamma=0.5)
    first, second, third = (agent.post("/decisions", state=state) for state in "xyz")
    assert (agent.get()["version"], agent.rows()) == (0, [])
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: outcome(agent, second, **END).json(), range(8)))
    assert sorted(reply["applied"] for reply in replies) == [0] * 7 + [1]
    assert outcome(agent, first, reward=1, next_state="y").json() == {"applied": 1, "version": 2}
    assert outcome(agent, first, reward=1.0, next_state="y", truncated=False).json()["applied"] == 0
    refused(outcome(agent, first, reward=1, next_state="z"), 409, "different")
    refused(outcome(agent, third, reward=1), 422, "next_state")
    refused(outcome(agent, {"id": "1-000000000000"}, **END), 404)
    assert [agent.value(state)["value"] for state in "xy"] == [5, 8]
    assert pending(agent) == [third["id"]]
    assert agent.get(f"/decisions/{first['id']}")["status"] == "learned"


def test_probabilities_are_true_and_masks_bind(api):
    agent = api.agent("q_learning", actions=list("abcd"), alpha=1, epsilon=0.3)
    agent.learn(
        *(
            {"state": 0, "action": a, **END, "reward": r}
            for a, r in zip("abc", (9, 5, 5), strict=True)
        )
    )
    made = [agent.post("/decisions", state=0, allowed_actions=list("bcd")) for _ in range(400)]
    stated = {one["action"]: one["probability"] for one in made}
    assert stated == pytest.approx({"b": 0.45, "c": 0.45, "d": 0.1})
    counts = Counter(one["action"] for one in made)
    assert {action: count / 400 for action, count in counts.items()} == pytest.approx(
        stated, abs=0.07
    )

    def greedy(state, allowed):
        found = agent.post("/decisions", state=state, allowed_actions=list(allowed), explore=False)
        return found["action"], found["probability"]

    assert [greedy(0, "abcd"), greedy(0, "dcb"), greedy("new", "dc")] == [
        ("a", 1),
        ("b", 1),
        ("c", 1),
    ]


def test_the_applied_action_gets_the_credit(api):
    agent = api.agent("fql", actions=[-1, 0, 1], inputs=LINE, **PLAIN)
    decision = agent.post("/decisions", state=[0.25], allowed_actions=[0])
    refused(outcome(agent, decision, applied_action=7, **END), 422, "applied_action")
    outcome(agent, decision, applied_action=1, **END)
    assert agent.value([0])["action_values"] == {"-1": 0, "0": 0, "1": 3}


@pytest.mark.parametrize(("inference", "action"), [("blend", -0.5), ("strongest", -1)])
def test_each_rule_answers_for_its_own_pick(api, inference, action):
    agent = api.agent(
        "fql", actions=[-1, 0, 1], inputs=LINE, rules=RULES, inference=inference, **PLAIN
    )
    decision = agent.post("/decisions", state={"x": 0.25}, explore=False, explain=True)
    assert (decision["action"], decision["probability"]) == (
        action,
        None if inference == "blend" else 1,
    )
    assert [(r["condition"], r["strength"]) for r in decision["rules"]] == [
        ("x is low", 0.75),
        ("x is high", 0.25),
    ]
    agent.patch(frozen=False)
    outcome(agent, decision, applied_action=action, **END)
    assert [row["action_values"] for row in agent.rows()] == [
        {"-1": 3, "0": 0, "1": 0},
        {"-1": 0, "0": 0, "1": 1},
    ]
    low = agent.get("/rules")["items"][0]
    assert (low["sentence"], low["margin"], low["visits"]) == ("IF x is low THEN -1", 3, 0.75)
    assert agent.get("/rules", search="HIGH")["items"][0]["sentence"] == "IF x is high THEN +1"
    assert agent.get("/value", state="[1]", explain=True)["rules"][0]["action_values"]["1"] == 1


def test_a_blend_keeps_within_its_mask(api):
    agent = api.agent("fql", actions=[-1, 0.1, 0.7, 1], inputs=LINE, rules=RULES, inference="blend")
    for i in range(40):
        asked = {"state": [i / 39], "allowed_actions": [0.1, 0.7], "explore": bool(i % 2)}
        assert 0.1 <= agent.post("/decisions", **asked)["action"] <= 0.7
    refused(
        agent.send("/transitions", transitions=[{"state": [0], "action": 0.3, **END}]),
        422,
        "action",
    )


def test_sarsa_needs_the_next_action(api):
    agent = api.agent("sarsa", actions=["a", "b"], alpha=1, gamma=1, initial_value=2)
    decision = agent.post("/decisions", state="s")
    refused(outcome(agent, decision, reward=1, next_state="t"), 422, "next_action")
    outcome(agent, decision, reward=1, next_state="t", next_action="b")
    assert agent.value("s")["value"] == 3
    refused(api.agent("td0").send("/decisions", state="s"), 422, "td0")


@pytest.mark.parametrize("scale", [1e-6, 1e6])
@pytest.mark.parametrize("initial", ["auto", 0, 50, -50])
@pytest.mark.parametrize("offset", [-3, 3])
def test_a_good_rule_is_kept_and_a_wrong_one_unlearned(api, scale, initial, offset):
    """At both ends the action 1 pays best, but the expert says -1 at the low end."""
    initial = initial if initial == "auto" else initial * scale
    agent = api.agent("fql", actions=[-1, 0, 1], inputs=LINE, rules=RULES, initial_value=initial)
    rng = random.Random(0)

    def advice():
        return [one["best_action"] for one in agent.post("/query", states=[[0], [1]])["results"]]

    assert advice() == [-1, 1]
    assert agent.post("/decisions", state=[0], explore=False)["action"] == -1
    for _ in range(30):
        tried = [(rng.randrange(2), rng.choice([-1, 0, 1])) for _ in range(5)]
        agent.learn(
            *(
                {"state": [x], "action": a, "reward": scale * (offset + a), "terminated": True}
                for x, a in tried
            )
        )
        assert advice()[1] == 1
    assert advice() == [1, 1]


def test_decisions_expire_but_not_while_frozen(api):
    agent = api.agent("q_learning", actions=["a"], decision_ttl=0.01)
    late = agent.post("/decisions", state=0)
    eventually(lambda: pending(agent, "expired"))
    refused(outcome(agent, late, **END), 410, "expired")

    agent.patch(frozen=True, decision_ttl=1.5)
    waiting = agent.post("/decisions", state=0)
    eventually(lambda: datetime.now(UTC) > datetime.fromisoformat(waiting["expires_at"]))
    refused(outcome(agent, waiting, **END), 409, "frozen")
    refused(
        agent.send("/transitions", transitions=[{"state": 0, "action": "a", **END}]), 409, "frozen"
    )
    assert pending(agent) == [waiting["id"]]
    agent.patch(frozen=False)
    assert outcome(agent, waiting, **END).json()["applied"] == 1
    refused(outcome(agent, late, **END), 410)
    assert agent.get()["updates"] == 1


def test_an_outcome_may_go_to_another_replica_and_old_records_are_pruned(new_database):
    url = new_database()
    with Server(url, no_worker=True) as one:
        agent = one.api.agent("q_learning", actions=["a"], alpha="1/n")
        made = [agent.post("/decisions", state=0, key=str(i)) for i in range(5)]
        with Server(url, no_worker=True) as two:
            for i, decision in enumerate(made[:4]):
                for server in (one, two) if i % 2 else (two, one):
                    path = f"{agent.path}/decisions/{decision['id']}/outcome"
                    assert (
                        server.api.post(path, json=END | {"reward": i}).json()["version"] == i + 1
                    )
        assert (agent.value(0)["value"], agent.value(0)["visits"]) == (1.5, 4)

        with Server(url, no_worker=True, retention=0.2):
            counts = "SELECT (SELECT count(*) FROM receipts), (SELECT count(*) FROM decisions)"
            eventually(lambda: one.sql(counts) == [(0, 1)])
        refused(outcome(agent, made[0], **END), 410, "pruned")
        assert outcome(agent, made[4], **END).json()["applied"] == 1
