"""Tables out as files, and in again."""

import gzip
import io

import pandas as pd
import pytest

from tests.logs import SARS_COLUMNS, imported, sample, values
from tests.samples import SQUARE, refused, wander
from tests.servers import ok

FORMATS = ["json", "csv", "parquet"]
AWKWARD = [
    "=1+1",
    "'=1+1",
    "@a",
    "-1",
    "-a",
    "007",
    "NA",
    "",
    " a",
    "a\r\nb",
    '"a"',
    "e\u0301",
    "a;b",
]
REPAIRS = ["restart", "roll_back", "wait"]
AGENTS = {
    "td0": ("td0", {}),
    "labels": ("q_learning", {"actions": [0, 1, 2]}),
    "bins": ("q_learning", {"actions": [0, 1, 2], "inputs": SQUARE}),
    "rules": ("fql", {"actions": [0, 1, 2], "inputs": SQUARE}),
}


def exported(agent, **params):
    response = agent.api.get(f"{agent.path}/table", params=params)
    assert response.headers["qstead-version"] == str(agent.get()["version"])
    return response.content


def put(agent, data, **params):
    return agent.api.put(f"{agent.path}/table", content=data, params=params)


@pytest.mark.parametrize("kind", AGENTS)
@pytest.mark.parametrize("form", FORMATS)
def test_a_table_loads_again_unchanged(api, kind, form):
    algorithm, settings = AGENTS[kind]
    source, copy = (api.agent(algorithm, **settings) for _ in range(2))
    ok(put(copy, exported(source, format=form)))
    source.learn(*wander(100, vectors="inputs" in settings))
    assert ok(put(copy, gzip.compress(exported(source, format=form))))["version"] == 2
    assert copy.get("/table")["cells"] == source.get("/table")["cells"] != []
    assert values(copy) == values(source)
    copy.learn(*wander(5, vectors="inputs" in settings))


@pytest.mark.parametrize(
    "params", [{"format": f} for f in FORMATS] + [{"format": "csv", "layout": "wide"}]
)
def test_awkward_text_and_extreme_numbers_survive(api, params):
    source, copy = (api.agent("q_learning", actions=["=x", 1.5], alpha=1) for _ in range(2))
    numbers = [0.1 + 0.2, 5e-324, -1e300, 1 / 3] * 4
    source.learn(
        *(
            {"state": state, "action": ["=x", 1.5][i % 2], "reward": numbers[i], "terminated": True}
            for i, state in enumerate(AWKWARD)
        )
    )
    ok(put(copy, exported(source, **params)))
    assert copy.rows() == source.rows()
    assert list(values(copy)) == AWKWARD


def test_pandas_reads_the_exports_and_a_spreadsheet_runs_nothing(api):
    agent = api.agent("q_learning", actions=[-1, "+a"], alpha=1)
    agent.learn({"state": "=1+1", "action": -1, "reward": -2, "terminated": True})
    assert exported(agent, format="csv") == b"state,action,value,visits\n'=1+1,-1,-2.0,1.0\n"
    assert exported(agent, format="csv", layout="wide") == b"state,-1,'+a\n'=1+1,-2.0,\n"
    frame = pd.read_parquet(io.BytesIO(exported(agent, format="parquet")))
    assert frame.values.tolist() == [["=1+1", "-1", -2, 1]]


FRAME = pd.read_csv(io.BytesIO(sample("q_table_wide.csv")), index_col=0)
PANDAS = {
    "sample": sample("q_table_wide.csv"),
    "named index": FRAME.rename_axis("symptom").to_csv(),
    "spreadsheet": FRAME.rename(columns=str.upper).to_csv(sep=";", decimal=","),
    "index last": FRAME.assign(**{"": FRAME.index}).to_csv(index=False),
    "parquet": FRAME.to_parquet(),
    "long": FRAME.stack().rename_axis(["state", "action"]).rename("value").to_csv(),
}


@pytest.mark.parametrize("way", PANDAS)
def test_a_pandas_q_table_loads(api, way):
    agent = api.agent("q_learning", actions=REPAIRS)
    assert (
        ok(put(agent, PANDAS[way], decimal="comma" if way == "spreadsheet" else "point"))["cells"]
        == 6
    )
    best = {row["state"]: (row["best_action"], row["value"]) for row in agent.rows()}
    assert best == {"crash_loop": ("roll_back", 0.75), "slow": ("restart", 0.5)}


def test_a_fitted_table_goes_on_ignoring_untried_actions(api):
    source, *copies = (
        api.agent("q_learning", actions=[1, 2], gamma=0.5, alpha=1, caution=0) for _ in range(3)
    )
    imported(source, sample("sars.csv"), **SARS_COLUMNS)
    ok(put(copies[0], exported(source)))
    ok(put(copies[1], exported(source, format="csv"), tried_only=True))
    for copy in copies:
        copy.learn({"state": 0, "action": 1, "reward": 0, "next_state": 3})
        assert copy.value(0)["value"] == pytest.approx(-15 / 7)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("state,action,value\na,fly,1\n", ["row 2, column 'action'", "'fly' is unknown"]),
        ("state,action,value\na,wait,1\na,wait,2\n", ["row 3", "repeats"]),
        ("state,action,value\na,wait,nan\n", ["row 2, column 'value'"]),
        ("state,action,value,visits\na,wait,1,-1\n", ["column 'visits'"]),
        (",wait,fly\na,1,2\n", ["column 'fly'", "unknown"]),
        ("restart,wait\n1,2\n", ["`state`", "'restart', 'wait'"]),
        ('{"cells": [{"state": "a"', ["JSON"]),
        ("", ["empty"]),
        ("state,action,value\n", ["no values"]),
    ],
)
def test_a_faulty_table_is_refused_and_changes_nothing(api, data, words):
    agent = api.agent("q_learning", actions=REPAIRS)
    ok(put(agent, PANDAS["sample"]))
    before = agent.get("/table")
    refused(put(agent, data), 422, *words)
    assert agent.get("/table") == before


def test_a_row_of_totals_is_no_state(api):
    agent = api.agent("q_learning", actions=["a", "b"])
    path, table = f"{agent.path}/table", "state,a,b\nx,1,2\ny,3,\nTotal,{},2\n"
    refused(api.put(path, content=table.format(4)), 422, "row 4", "adds up")
    assert ok(api.put(path, content=table.format(5)))["states"] == 3


def test_expert_rules_need_a_table_with_visits(api):
    rules = [{"if": {}, "then": 0}]
    agent = api.agent("fql", actions=[0, 1], inputs=SQUARE, rules=rules)
    path = f"{agent.path}/table"
    wide, long = (api.get(f"{path}?format=csv&layout={way}").content for way in ("wide", "long"))
    refused(api.put(path, content=wide), 422, "no `visits`")
    assert ok(api.put(path, content=long))["version"] == 1


def test_a_rule_that_the_agent_lacks_is_refused(api):
    agent = api.agent("fql", actions=[0], inputs=SQUARE)
    refused(put(agent, "state,0\nz is low,1\n"), 422, "row 2", "'z is low' is no row")
