"""The journal as a file, and back."""

import io

import pandas as pd
import pytest

from tests.logs import imported, send
from tests.samples import COMMUTE, LINE, SQUARE, refused, wander
from tests.servers import ok

FORMATS = ["csv", "json", "parquet"]
AWKWARD = ["=1+1", " padded ", "", '"quoted"', "a,b\nc", "007", 7, [1, "é"], "e\u0301", "NULL"]


def exported(agent, **params):
    response = agent.api.get(f"{agent.path}/experience", params=params)
    assert response.is_success, response.text
    return response.content


def table(agent):
    return {row["state"]: row for row in agent.rows()}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "design",
    [
        {"algorithm": "td0", "trace_decay": 0.5},
        {"algorithm": "sarsa", "actions": [0, 1, 2], "trace_decay": 0.8},
        {"algorithm": "fql", "actions": [0, 1, 2], "inputs": SQUARE},
    ],
    ids=lambda design: design["algorithm"],
)
def test_an_export_imports_to_the_same_table(api, design, format):
    agent, copy = api.agent(**design), api.agent(**design)
    steps = wander(200, vectors="inputs" in design)
    agent.learn(*steps[:150])
    agent.learn(*(step | {"episode": None} for step in steps[150:]))
    assert imported(copy, exported(agent, format=format), method="replay")["applied"] == 200
    assert table(copy) == table(agent)


@pytest.mark.parametrize("format", FORMATS)
def test_users_text_comes_back_exactly_and_no_spreadsheet_runs_it(api, format):
    agent, copy = (api.agent("q_learning", actions=["=cmd", 2.5, " x"]) for _ in range(2))
    for text in AWKWARD:
        step = {"state": text, "action": "=cmd", "reward": 0.1, "next_state": text, "episode": text}
        agent.learn(step | {"next_allowed_actions": [" x", 2.5]}, step | {"action": " x"})
    data = exported(agent, format=format)
    imported(copy, data, method="replay")
    assert table(copy) == table(agent)
    fields = "episode", "state", "action", "reward", "next_state", "next_allowed_actions"
    ours, theirs = (
        [[row[f] for f in fields] for row in one.get("/experience")] for one in (agent, copy)
    )
    assert ours == theirs
    assert format != "csv" or b",=" not in data


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("inference", ["strongest", "blend"])
def test_rules_own_picks_come_back(api, inference, format):
    design = {"actions": [-1, 0, 1], "inputs": LINE, "inference": inference}
    agent, copy = api.agent("fql", **design), api.agent("fql", **design)
    agent.learn({"state": [0.5], "action": 1, "reward": 1, "terminated": True})
    for i in range(10):
        decision = agent.post("/decisions", state=[0.05 + i / 11])
        agent.post(f"/decisions/{decision['id']}/outcome", reward=i, terminated=True)
    imported(copy, exported(agent, format=format), method="replay")
    assert table(copy) == table(agent)


def test_each_row_says_where_it_came_from(api):
    agent = api.agent("q_learning", actions=["a", "b"], epsilon=0.5)
    agent.learn({"state": 1, "action": "a", "reward": 2, "next_state": 2, "episode": 7})
    decision = agent.post("/decisions", state=1, explore=False)
    outcome = {"reward": 3, "next_state": 2, "next_allowed_actions": ["b"], "truncated": True}
    agent.post(f"/decisions/{decision['id']}/outcome", **outcome)
    imported(agent, "state,action,reward,terminated\n2,b,4,1\n", method="replay")
    rows = agent.get("/experience")
    assert rows[1] == {
        "version": 2,
        "time": rows[1]["time"],
        "source": "agent",
        "decision": 1,
        "episode": None,
        "state": "1",
        "action": "a",
        "reward": 3,
        "next_state": "2",
        "terminated": False,
        "truncated": True,
        "next_action": None,
        "next_allowed_actions": ["b"],
        "probability": 1,
        "weight": 1,
        "rule_actions": None,
    }
    assert [(row["source"], row["episode"]) for row in rows[::2]] == [
        ("batch", "7"),
        ("import", None),
    ]

    def versions(**params):
        return [row["version"] for row in agent.get("/experience", **params)]

    assert versions(from_version=2) == versions(since=rows[1]["time"]) == [2, 3]
    assert versions(to_version=2) == versions(until=rows[1]["time"]) == [1, 2]
    assert versions(from_version=4) == []
    frame = pd.read_parquet(io.BytesIO(exported(agent, format="parquet")))
    assert list(frame["reward"]) == [2, 3, 4]
    assert frame["time"][1] == pd.Timestamp(rows[1]["time"])


@pytest.mark.parametrize("format", FORMATS)
def test_an_empty_journal_gives_an_empty_file(api, format):
    read = {"csv": pd.read_csv, "json": pd.read_json, "parquet": pd.read_parquet}[format]
    assert len(read(io.BytesIO(exported(api.agent("td0"), format=format)))) == 0


def test_a_replaced_episode_is_exported_once_and_fits_the_same(api):
    agent, copy = api.agent("td0", gamma=1), api.agent("td0", gamma=1)
    imported(agent, "episode,state,reward\n1,a,1\n2,a,3\n")
    imported(agent, "episode,state,reward\n2,a,5\n2,b,4\n")
    assert [row["reward"] for row in agent.get("/experience")] == [1, 5, 4]
    imported(copy, exported(agent, format="csv"))
    assert agent.get("/table")["cells"] == copy.get("/table")["cells"]


def test_a_damaged_export_is_refused_at_its_cell(api):
    agent = api.agent("td0")
    agent.learn(*COMMUTE[:1])
    data = exported(agent, format="csv").decode()
    refused(send(api.agent("td0"), data.replace("highway", "")), 422, "row 2", "next_state")
    ok(send(api.agent("td0"), data.replace(",", ";")))


@pytest.mark.parametrize(
    ("saved", "options"),
    [
        (lambda frame: frame.rename(columns=lambda name: name.replace("_", " ").title()), {}),
        (lambda frame: frame.drop(columns=["version", "time", "source", "decision"]), {}),
        (
            lambda frame: frame.replace(r"\.", ",", regex=True),
            {"decimal": "comma"},
        ),
    ],
    ids=["other headings", "fewer columns", "decimal commas"],
)
def test_an_edited_export_keeps_its_masks_and_its_order(api, saved, options):
    agent, copy = (api.agent("q_learning", actions=[0, 1, 2], trace_decay=0.8) for _ in range(2))
    agent.learn(*wander(60))
    frame = pd.read_csv(io.BytesIO(exported(agent, format="csv")), dtype=str, na_filter=False)
    imported(copy, saved(frame).to_csv(index=False), method="replay", **options)
    assert table(copy) == table(agent)
