"""Bad input gets a 4xx that names the field, and changes nothing."""

import json

import pytest

from tests.samples import LINE, SQUARE, refused

GOOD = {"state": "s", "action": "a", "reward": 1, "next_state": "t"}


def sets(*points):
    named = [{"name": f"s{i}", "points": corners} for i, corners in enumerate(points)]
    return {"algorithm": "fql", "actions": ["a"], "inputs": [{"name": "x", "sets": named}]}


def mdp(*transitions, **more):
    return {"algorithm": "td0", "environment": {"mdp": {"transitions": transitions, **more}}}


def nested(depth):
    return json.loads("[" * depth + "1" + "]" * depth)


FUZZY = {"algorithm": "fql", "actions": ["a"], "inputs": LINE}
LONG_NAMES = [{"name": f"{i}" + "x" * 190, "low": 0, "high": 1, "sets": 3} for i in range(11)]


@pytest.mark.parametrize(
    ("settings", "field", "words"),
    [
        ({"algorithm": "dqn"}, "algorithm", "td0"),
        ({"algorithm": "td0", "name": "a b"}, "name", "letters, digits"),
        ({"algorithm": "td0", "lr": 0.1}, "lr", "not a known field"),
        ({"algorithm": "td0", "alpha": 0}, "alpha", "greater than 0"),
        ({"algorithm": "td0", "alpha": {"start": 2}}, "alpha.start", "1"),
        ({"algorithm": "td0", "gamma": float("nan")}, "gamma", "finite"),
        ({"algorithm": "td0", "gamma": "0.9"}, "gamma", "number"),
        ({"algorithm": "td0", "inference": "vote"}, "inference", "only for fql"),
        ({"algorithm": "td0", "initial_value": "auto"}, "initial_value", "only for fql"),
        (
            {"algorithm": "td0", "inputs": [*LINE, SQUARE[1] | {"bins": 3}]},
            "inputs[1].bins",
            "sets",
        ),
        ({"algorithm": "td0", "alpha": "1/n", "replay": 4}, "replay", "sample mean"),
        ({"algorithm": "q_learning"}, "actions", "needs"),
        ({"algorithm": "q_learning", "actions": [1, "1"]}, "actions[1]", "twice"),
        ({"algorithm": "q_learning", "actions": [[1]]}, "actions[0]", "string or a number"),
        ({"algorithm": "q_learning", "actions": ["\0"]}, "actions[0]", "NUL"),
        ({"algorithm": "q_learning", "actions": [float("inf")]}, "actions[0]", "finite"),
        ({"algorithm": "sarsa", "actions": list(range(1_001))}, "actions", "1000"),
        ({"algorithm": "fql", "actions": ["a"]}, "inputs", "needs"),
        (FUZZY | {"inference": "blend"}, "actions", "numbers"),
        (FUZZY | {"inputs": LINE * 2}, "inputs", "one name"),
        (FUZZY | {"inputs": [{"name": "x", "low": 0}]}, "inputs[0].high", "no bound"),
        (FUZZY | {"inputs": [{"name": "x", "low": 1, "high": 1}]}, "inputs[0].high", "above"),
        (FUZZY | {"inputs": [one | {"sets": 500} for one in SQUARE]}, "inputs", "250,000 rules"),
        (FUZZY | {"inputs": LONG_NAMES}, "inputs", "shorten the names"),
        (
            FUZZY
            | {"inputs": [one | {"sets": 400} for one in SQUARE]}
            | {"rules": [{"if": {}, "then": "a"}] * 200},
            "rules",
            "together cover",
        ),
        (FUZZY | {"rules": [{"if": {"y": "low"}, "then": "a"}]}, "rules[0].if", "'y'"),
        (
            FUZZY | {"rules": [{"if": {"x": "hot"}, "then": "a"}]},
            "rules[0].if.x",
            "['low', 'high']",
        ),
        (FUZZY | {"rules": [{"if": {"x": "low"}, "then": "z"}]}, "rules[0].then", "unknown"),
        (sets([0, 2, 1]), "inputs[0].sets[0].points", "left to right"),
        (sets([0, 0, 1], [2, 3, 3]), "inputs[0].sets", "covers 1.5"),
        (sets([0, 0, 1], [1, 2, 2]), "inputs[0].sets", "covers 1;"),
        (sets([0, 1]), "inputs[0].sets[0].points", "at least 3"),
        ({"algorithm": "td0", "environment": "Taxi-v3"}, "environment", "Taxi-v4"),
        ({"algorithm": "td0", "environment": "this:Env-v0"}, "environment", "not in the catalog"),
        ({"algorithm": "fql", "environment": "Taxi-v4"}, "inputs", "observes numbers"),
        ({"algorithm": "fql", "environment": "CartPole-v1", "inputs": LINE}, "inputs", "4 numbers"),
        (
            {"algorithm": "sarsa", "environment": "Taxi-v4", "actions": [0]},
            "actions",
            "environment's",
        ),
        (
            {
                "algorithm": "td0",
                "environment": {"id": "Taxi-v4", "options": {"render_mode": "human"}},
            },
            "environment.options.render_mode",
            "is_rainy",
        ),
        (
            mdp({"state": 1, "terminated": True, "probability": 0.5}),
            "environment.mdp.transitions",
            "0.5",
        ),
        (mdp({"state": 1, "next_state": 2}), "environment.mdp.transitions", "2 has no action"),
        (mdp({"state": 1}), "environment.mdp.transitions[0].next_state", "terminated"),
        (mdp({"state": 1, "next_state": 1}, start={"2": 1}), "environment.mdp.start", "'2'"),
        (
            {"algorithm": "td0", "environment": "Commute-v0", "policy": {"table": {"lane": "go"}}},
            "policy.table",
            "lane",
        ),
        (
            {"algorithm": "td0", "environment": "Commute-v0", "policy": {"agent": "x"}},
            "policy",
            "no agent",
        ),
    ],
)
def test_bad_agents(api, settings, field, words):
    response = api.post("/agents", content=json.dumps({"name": "never"} | settings))
    refused(response, 422, words)
    assert response.json()["field"] == field
    refused(api.get("/agents/never"), 404)


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"reward": float("nan")}, "reward", "finite"),
        ({"reward": float("inf")}, "reward", "finite"),
        ({"reward": "1"}, "reward", "number"),
        ({"action": "z"}, "action", "['a', 'b']"),
        ({"action": None}, "action", "missing"),
        ({"next_state": None}, "next_state", "unless `terminated`"),
        ({"next_state": None, "truncated": True}, "next_state", "unless `terminated`"),
        ({"next_state": [float("nan")], "terminated": True}, "next_state", "finite"),
        ({"next_state": "\0"}, "next_state", "NUL"),
        ({"state": None}, "state", "missing"),
        ({"state": float("-inf")}, "state", "finite"),
        ({"state": "x" * 2_001}, "state", "2,000"),
        ({"state": nested(40)}, "state", "nested"),
        ({"episode": "\0"}, "episode", "NUL"),
        ({"done": True}, "done", "`truncated`"),
        ({"terminated": "no"}, "terminated", "boolean"),
        ({"next_allowed_actions": []}, "next_allowed_actions", "empty"),
        ({"next_allowed_actions": ["z"]}, "next_allowed_actions", "unknown"),
    ],
)
def test_bad_transitions(api, change, field, words):
    agent = api.agent("q_learning", actions=["a", "b"])
    body = json.dumps({"transitions": [GOOD, GOOD | change]})
    response = api.post(f"{agent.path}/transitions", content=body)
    refused(response, 422, words)
    assert response.json()["field"] == f"transitions[1].{field}"
    assert (agent.get()["version"], agent.rows()) == (0, [])


@pytest.mark.parametrize(
    "state",
    [[1], [1, 2, 3], {"x": 1}, {"x": 1, "y": 1, "z": 1}, [1, "2"], [1, None], "1", [1, 10**400]],
)
def test_bad_vectors(api, state):
    agent = api.agent("fql", actions=["a"], inputs=SQUARE)
    columns = {
        "state": [[0, 0], state],
        "action": ["a"] * 2,
        "reward": [0, 0],
        "terminated": [True] * 2,
    }
    refused(agent.send("/transitions", columns=columns), 422, "columns.state[1]")
    refused(agent.send("/query", states=[[0, 0], state]), 422, "states[1]")
    refused(agent.send("/decisions", state=state), 422, "state")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("", "either"),
        ("{", "JSON"),
        ("[]", "object"),
        (b"\xff", "JSON"),
        ("[" * 100_000, "recursion"),
        ('{"transitions": [{"state": "\\ud800", "reward": 1, "terminated": true}]}', "JSON"),
        ('{"transitions": [{"state": 1, "reward": 1e999, "terminated": true}]}', "reward"),
        ('{"columns": {"state": [1, 2], "reward": [1]}}', "columns.reward"),
        (json.dumps({"columns": {"state": [1] * 100_001, "reward": [1]}}), "100000"),
    ],
    ids=range(9),
)
def test_bad_bodies(api, body, words):
    refused(api.post(f"{api.agent('td0').path}/transitions", content=body), 422, words)


@pytest.mark.parametrize("refinement", [{}, {"trace_decay": 0.5}, {"replay": 3}])
def test_an_update_that_overflows_is_undone(api, refinement):
    agent = api.agent("td0", alpha=1, gamma=1, **refinement)
    agent.learn({"state": "s", "reward": 1e308, "terminated": True})
    before = agent.rows()
    rows = [
        {"state": "new", "reward": 1, "terminated": True},
        {"state": "t", "reward": 1e308, "next_state": "s"},
    ]
    refused(agent.send("/transitions", transitions=rows), 422, "transitions[1].reward", "infinite")
    assert agent.rows() == before
    assert agent.learn(rows[0])["version"] == 2


def test_bad_routes_and_parameters(api):
    agent = api.agent("td0")
    refused(api.get("/nothing"), 404, "/docs")
    refused(api.put("/agents"), 405)
    refused(api.get("/agents/%00"), 422, "name")
    refused(api.get("/agents?limit=0"), 422, "limit")
    refused(api.get("/agents?limt=5"), 422, "limt")
    refused(api.get(f"{agent.path}/value"), 422, "state: is missing")
    refused(api.get(f"{agent.path}/value?state=[1"), 422, "JSON")
    refused(api.get(f"{agent.path}/value?state=%ff"), 422, "UTF-8")
    refused(agent.send("/step"), 422, "environment")
    refused(api.post("/agents", json={"name": agent.name, "algorithm": "td0"}), 409, "taken")
    refused(api.patch(agent.path, json={"actions": [1]}), 422, "actions")


def test_a_field_that_would_go_unused_is_checked(api):
    agent = api.agent("q_learning", actions=["a"])
    refused(agent.send("/transitions", transitions=[GOOD | {"next_action": "z"}]), 422, "'z'")
    agent.post("/snapshots", name="kept")
    refused(agent.send("/snapshots/kept/restore", dry_run=True), 422, "dry_run")
    refused(api.patch(agent.path, json={"actions": ["b"]}), 422, "may only grow")
    refused(api.patch(agent.path, json={"algorithm": "sarsa"}), 422, "is fixed")
    assert agent.get()["version"] == 0
