"""Learning from clients' transitions, and reading the values back."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.samples import COMMUTE, DATA, LINE, PLAIN, SQUARE, refused, wander
from tests.servers import ok

CASES = json.loads((DATA / "updates.json").read_text())


def as_columns(rows):
    names = set().union(*rows)
    blank = {"terminated": False, "truncated": False}
    return {name: [row.get(name, blank.get(name)) for row in rows] for name in names}


@pytest.mark.parametrize("shape", ["rows", "columns", "one by one"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_worked_cases(api, case, shape):
    agent, rows = api.agent(**case["agent"]), case["transitions"]
    if shape == "columns":
        agent.post("/transitions", columns=as_columns(rows))
    else:
        for batch in [rows] if shape == "rows" else [[row] for row in rows]:
            agent.learn(*batch)
    for expected in case["expect"]:
        state = expected["state"]
        found = agent.get("/value", state=state if isinstance(state, str) else json.dumps(state))
        assert found | {"state": state} == agent.value(state)
        for field in expected.keys() - {"state"}:
            assert found[field] == pytest.approx(expected[field], abs=1e-12)


def test_the_reply_counts_and_averages(api):
    agent = api.agent("td0", alpha=0.5, gamma=1)
    assert agent.learn(*COMMUTE[:2]) == {"applied": 2, "version": 1, "mean_abs_td_error": 5.5}
    assert agent.get("/td-errors") == {"updates": [1, 2], "mean_abs_td_error": [5, 6]}
    shown = agent.get()
    assert (shown["version"], shown["updates"], shown["episodes"]) == (1, 2, 1)


def test_error_history_merges_its_buckets(api):
    agent = api.agent("td0")
    agent.learn(*({"state": i, "reward": i, "terminated": True} for i in range(129)))
    history = agent.get("/td-errors")
    assert history["updates"] == [*range(4, 129, 4), 129]
    assert history["mean_abs_td_error"] == [i + 1.5 for i in range(0, 128, 4)] + [128]


@pytest.mark.parametrize(
    "refinement", [{}, {"trace_decay": 0.8}, {"trace_decay": 0.5, "replay": 20}]
)
@pytest.mark.parametrize(
    ("algorithm", "inputs"),
    [
        ("td0", None),
        ("q_learning", None),
        ("sarsa", SQUARE),
        ("expected_sarsa", None),
        ("fql", SQUARE),
    ],
)
def test_splitting_and_reloading_change_nothing(api, algorithm, inputs, refinement):
    settings = {"actions": [0, 1, 2], "inputs": inputs, **refinement}
    whole, split = api.agent(algorithm, **settings), api.agent(algorithm, **settings)
    rows = wander(300, vectors=bool(inputs))
    whole.learn(*rows)
    for i in range(0, 300, 37):
        split.learn(*rows[i : i + 37])
        if i % 2:
            split.patch(frozen=False)  # A new version, so the agent is loaded anew.
    assert split.rows() == whole.rows()
    assert any(row["value"] for row in whole.rows())


@pytest.mark.parametrize("replay", [0, 1])
def test_credit_flows_back_within_an_episode_only(api, replay):
    agent = api.agent("td0", alpha=1, gamma=1, trace_decay=0.5, replay=replay)
    agent.learn(
        {"episode": 1, "state": "a", "reward": 0, "next_state": "b"},
        {"episode": 2, "state": "c", "reward": 0, "next_state": "b"},
        {"episode": 1, "state": "b", "reward": 8, "terminated": True},
    )
    assert [agent.value(state)["value"] for state in "abc"] == [8 if replay else 4, 8, 0]


def test_a_trace_ends_where_the_state_jumps(api):
    agent = api.agent("td0", alpha=1, gamma=1, trace_decay=1)
    agent.learn(
        {"state": "a", "reward": 0, "next_state": "b"},
        {"state": "c", "reward": 8, "terminated": True},
    )
    assert agent.value("a")["value"] == 0


def test_a_repeated_key_learns_nothing(api):
    agent, other = api.agent("td0"), api.agent("td0")
    first = agent.post("/transitions", key="k", transitions=COMMUTE)
    agent.learn(*COMMUTE)
    assert agent.post("/transitions", key="k", transitions=COMMUTE) == first
    refused(agent.send("/transitions", key="k", transitions=COMMUTE[:1]), 422, "Idempotency-Key")
    assert agent.get()["updates"] == 16
    assert other.post("/transitions", key="k", transitions=COMMUTE[:1])["applied"] == 1


def test_a_refused_request_does_not_spend_its_key(api):
    agent = api.agent("td0")
    refused(agent.send("/transitions", key="k", transitions=[{"state": 1, "reward": 1}]), 422)
    assert agent.post("/transitions", key="k", transitions=COMMUTE)["applied"] == 8


def test_32_clients_on_one_cell_lose_nothing_and_bad_ones_spoil_nothing(api):
    agent = api.agent("td0", alpha="1/n", gamma=1)
    good = {"state": "s", "reward": 1, "terminated": True}
    overflow = [good, *({"state": "t", "reward": 1e308, "next_state": "t"},) * 4]

    def client(number):
        versions = []
        for i in range(10):
            row = good | {"reward": number}
            versions.append(
                agent.post("/transitions", key=f"{number}-{i}", transitions=[row])["version"]
            )
            assert agent.get("/value", state="s")["version"] >= versions[-1]
            if i == 5:
                refused(agent.send("/transitions", transitions=overflow), 422, "infinite")
                refused(agent.send("/transitions", transitions=[{"state": 1, "reward": 1}]), 422)
        return versions

    with ThreadPoolExecutor(32) as pool:
        versions = [version for some in pool.map(client, range(32)) for version in some]
    assert sorted(versions) == list(range(1, 321))
    assert agent.value("s")["visits"] == 320
    assert agent.value("s")["value"] == pytest.approx(15.5)
    assert agent.value("t")["visits"] == 0


@pytest.mark.parametrize(
    ("sent", "text"),
    [
        (1.0, "1"),
        (-0.0, "0"),
        (0.1, "0.1"),
        (10**30, "1" + "0" * 30),
        ({"b": [True, 2.0], "a": "é"}, '{"a":"é","b":[1,2]}'),
        ("'); DROP TABLE cells; -- %s ? \\ \n 小路", None),
        ("", None),
        ("NULL", None),
    ],
)
def test_a_state_is_known_by_its_text(server, sent, text):
    agent, text = server.api.agent("td0", alpha=1), sent if text is None else text
    agent.learn(*({"state": state, "reward": 3, "terminated": True} for state in (sent, "other")))
    assert agent.value(text)["value"] == agent.value(sent)["value"] == 3
    query = "SELECT value FROM state_values WHERE agent = :agent AND state = :state"
    assert server.sql(query, agent=agent.name, state=text) == [(3,)]


def test_actions_come_back_as_declared(api):
    agent = api.agent("q_learning", actions=["7", 2.5, 1], alpha=1)
    agent.learn(
        {"state": "a", "action": 7, "reward": 1, "terminated": True},
        {"state": "b", "action": "1", "reward": 1, "terminated": True},
    )
    assert [agent.value(state)["best_action"] for state in "ab"] == ["7", 1]
    assert agent.value("b")["action_values"] == {"7": 0, "2.5": 0, "1": 1}


def test_masks_reach_past_32_actions(api):
    agent = api.agent("q_learning", actions=list(range(70)), alpha=1, gamma=1)
    agent.learn(*({"state": "n", "action": a, "reward": a, "terminated": True} for a in range(70)))
    agent.learn(
        {
            "state": "s",
            "action": 0,
            "reward": 0,
            "next_state": "n",
            "next_allowed_actions": [3, 31, 64],
        }
    )
    assert agent.value("s")["value"] == 64


def test_bins_clip_and_count_what_is_out_of_range(api):
    agent = api.agent("td0", alpha=1, inputs=[{"name": "x", "low": 0, "high": 1, "bins": 10}])
    agent.learn(*({"state": [x], "reward": x, "terminated": True} for x in (-5, 0.3, 1, 7)))
    assert [agent.value({"x": x})["value"] for x in (0, 0.29, 0.3, 0.95)] == [-5, 0, 0.3, 7]
    assert agent.get()["out_of_range"] == {"x": 2}
    assert [row["state"] for row in agent.rows()] == ["[0]", "[3]", "[9]"]


def test_reading_stores_nothing(api):
    agent = api.agent("q_learning", actions=["a"], initial_value=2)
    assert agent.value("new") == {
        "state": "new",
        "value": 2,
        "visits": 0,
        "standard_error": None,
        "action_values": {"a": 2},
        "action_visits": {"a": 0},
        "action_errors": {"a": None},
        "best_action": None,
        "version": 0,
    }
    assert agent.rows() == []


def test_a_reader_follows_an_agent_that_is_made_anew(api):
    agent = api.agent("fql", actions=["a"], inputs=LINE, **PLAIN)
    assert agent.value([0.5])["best_action"] == "a"
    ok(api.delete(agent.path))
    refused(agent.send("/query", states=[[0.5]]), 404, agent.name)
    api.agent("td0", name=agent.name, initial_value=3)
    assert agent.value("text")["value"] == 3


@pytest.mark.parametrize(
    ("alpha", "values"),
    [
        ({"start": 1, "decay": 0.5}, [8, 4, 2]),
        ({"start": 1, "end": 0.5, "halves_after": 1, "per": "update"}, [8, 6, 16 / 3]),
        ({"start": 1, "halves_after": 3, "per": "visit"}, [6, 6, 6]),
    ],
)
def test_schedules(api, alpha, values):
    agent = api.agent("td0", alpha=alpha)
    agent.learn(*({"state": state, "reward": 8, "terminated": True} for state in "abc"))
    assert [agent.value(state)["value"] for state in "abc"] == pytest.approx(values)


def test_turning_replay_off_ends_the_guessing_of_an_initial_value(api):
    agent = api.agent("fql", actions=[0], inputs=LINE)
    agent.learn({"state": [0], "action": 0, "reward": 5, "terminated": True})
    before = agent.value([0])["value"]
    agent.patch(replay=0)
    agent.learn({"state": [1], "action": 0, "reward": -100, "terminated": True})
    assert agent.value([0])["value"] == before > 0
