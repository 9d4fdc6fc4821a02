"""The Python client, against a real server and through a proxy that fails."""

import io
import os
import secrets
import socket
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from service.client import (
    Client,
    Conflict,
    Gone,
    Invalid,
    NotFound,
    QsteadError,
    Unauthorized,
    Unavailable,
    Unreachable,
    connection,
    shapes,
)
from service.schemas import agents, decisions, experience, imports, learning, runs
from tests.postgres import free_port
from tests.proxies import LOSE_REPLY, FlakyProxy
from tests.samples import COMMUTE, DATA, LINE, PLAIN

COMMUTE_COLUMNS = {"state": "road", "reward": "minutes_saved", "episode": "day"}


def new(client, algorithm="td0", **settings):
    return client.create(f"c{secrets.token_hex(5)}", algorithm, **settings)


@pytest.fixture
def client(keyed_server):
    with Client(keyed_server.url, keyed_server.settings["api_key"]) as connected:
        yield connected


@pytest.fixture
def flaky(keyed_server, monkeypatch):
    """A commute agent behind the proxy. The client's pauses are noted, not taken."""
    pauses = []
    monkeypatch.setattr(connection, "time", SimpleNamespace(sleep=pauses.append))
    with (
        FlakyProxy(keyed_server.url) as proxy,
        Client(proxy.url, keyed_server.settings["api_key"], retries=3) as client,
    ):
        agent = new(client, alpha=0.5, gamma=1)
        proxy.seen.clear()
        yield SimpleNamespace(proxy=proxy, client=client, agent=agent, pauses=pauses)


def test_the_commute_as_rows_and_as_a_data_frame(client):
    rows, columns = (new(client, alpha=0.5, gamma=1) for _ in range(2))
    assert rows.learn(iter(COMMUTE))["applied"] == 8
    frame = pd.DataFrame([{"next_state": "home", "terminated": False} | one for one in COMMUTE])
    columns.learn_columns(**frame)
    for agent in rows, columns:
        assert [one["value"] for one in agent.values(["side_road", "highway"])] == [2.0625, 4.5]


def test_numpy_values_are_the_states_that_plain_ones_are(client):
    agent = new(client, "q_learning", actions=np.arange(2), alpha=np.float32(0.5))
    state = (np.int64(14), np.array([0.5], np.float32), np.False_)
    agent.learn(
        [{"state": state, "action": np.int8(1), "reward": np.float32(3), "terminated": np.True_}]
    )
    assert agent.value([14, [0.5], 0])["action_values"] == {"0": 0, "1": 1.5}
    with pytest.raises(Invalid, match=r"reward\[1\]"):
        agent.learn_columns(state=[0, 1], reward=np.array([1, np.nan]))


def test_a_string_that_looks_like_json_stays_a_string(client):
    agent = new(client, alpha=1)
    agent.learn([{"state": "[not json", "reward": 2, "terminated": True}])
    assert agent.value("[not json")["value"] == 2


def test_lists_go_on_past_the_first_page(client):
    agent, count = new(client, alpha=1), 2 * connection.PAGE + 1
    agent.learn_columns(state=range(count), reward=range(count), terminated=np.ones(count, bool))
    assert [row["value"] for row in agent.states()] == list(range(count))


def test_a_refusal_is_the_exception_that_the_server_raised(client):
    with pytest.raises(Invalid) as caught:
        new(client, gamma=2)
    assert (caught.value.status, caught.value.field) == (422, "gamma")
    assert str(caught.value) == "gamma: should be less than or equal to 1"
    with pytest.raises(NotFound, match="nobody"):
        client.agent("nobody").info()
    with pytest.raises(Conflict, match="taken"):
        client.create(new(client).name, "td0")


def test_a_name_cannot_lead_to_another_route(client):
    agent = new(client)
    agent.snapshot("kept")
    for snapshot in "..", "", "kept/", "kept?", "kept#":
        with pytest.raises(Invalid):
            agent.delete_snapshot(snapshot)
    assert [one["name"] for one in agent.snapshots()] == ["kept"]


def test_the_url_and_key_come_from_the_environment(keyed_server, monkeypatch):
    monkeypatch.setenv("QSTEAD_URL", f"{keyed_server.url}/")
    monkeypatch.setenv("QSTEAD_API_KEY", f"{keyed_server.settings['api_key']}\n")
    with Client() as client:
        assert "CartPole-v1" in [one["id"] for one in client.environments()]
    with Client(api_key="wrong") as client, pytest.raises(Unauthorized):
        next(client.agents())
    with pytest.raises(Invalid, match="must be like http"):
        Client("localhost:8000")


def test_decisions_are_learned_once_and_a_restore_voids_them(client):
    agent = new(client, "fql", actions=["stay", "go"], inputs=LINE, **PLAIN)
    agent.snapshot("blank")
    first, second = (agent.decide([0], allowed_actions={"go"}, explain=True) for _ in range(2))
    assert (first["action"], first["probability"], first["rules"][0]["strength"]) == ("go", 1, 1)
    assert [agent.report(first["id"], reward=4, terminated=True)["applied"] for _ in "12"] == [1, 0]
    assert [one["id"] for one in agent.decisions()] == [second["id"]]

    copy = agent.clone(client.free_name(agent.name))
    agent.restore("blank")
    with pytest.raises(Gone):
        agent.report(second["id"], reward=1, terminated=True)
    assert copy.name == f"{agent.name}-2"
    assert [one.value([0])["value"] for one in (agent, copy)] == [0, 2]


def test_a_run_is_waited_for(client):
    agent, seen = new(client, "q_learning", environment="CliffWalking-v1"), []
    run = client.wait(agent.start_run()["id"], seen.append)
    assert (run["status"], seen[-1]) == ("succeeded", run)
    assert sum(episode["steps"] for episode in agent.episodes()) == run["steps"]
    assert agent.evaluate(2)["returns"] == [-13, -13]
    assert client.request("GET", f"/agents/{agent.name}/gap")["gap"] == pytest.approx(0, abs=1e-9)
    assert agent.step()[0]["state"] == 36


def test_an_import_is_listed_and_taken_back(client):
    agent = new(client, gamma=1)
    report = agent.import_log(DATA / "commute.csv", **COMMUTE_COLUMNS)
    assert agent.value("highway")["value"] == pytest.approx(6.25)
    assert [one["id"] for one in agent.imports()] == [report["id"]]
    agent.delete_import(report["id"])
    assert agent.value("highway")["visits"] == 0


def test_a_write_whose_replies_are_lost_counts_once(flaky):
    flaky.proxy.faults += [LOSE_REPLY, (502, {}), LOSE_REPLY]
    assert flaky.agent.learn(iter(COMMUTE))["version"] == 1
    assert (len(flaky.proxy.seen), len(set(flaky.proxy.seen))) == (4, 1)
    assert flaky.agent.value("side_road")["value"] == 2.0625
    assert flaky.agent.learn(COMMUTE)["version"] == 2


def test_making_and_deleting_survive_a_lost_reply(flaky):
    flaky.proxy.faults += [LOSE_REPLY, None, LOSE_REPLY]
    agent = new(flaky.client)
    agent.delete()
    with pytest.raises(NotFound):
        agent.info()


def test_a_key_of_ones_own_outlives_the_call(flaky):
    assert [flaky.agent.learn(COMMUTE, key="día 1")["version"] for _ in range(2)] == [1, 1]


@pytest.mark.parametrize("source", ["path", "rest of a file", "pipe"])
def test_a_file_is_sent_whole_with_each_try(flaky, source):
    data, told = (DATA / "commute.csv").read_bytes(), []
    reading, writing = os.pipe()
    os.write(writing, data)
    os.close(writing)
    rest = io.BytesIO(b"read before\n" + data)
    rest.readline()
    flaky.proxy.faults += [(503, {}), LOSE_REPLY]
    with os.fdopen(reading, "rb") as pipe:
        file = {"path": DATA / "commute.csv", "rest of a file": rest, "pipe": pipe}[source]
        report = flaky.agent.import_log(file, progress=lambda *n: told.append(n), **COMMUTE_COLUMNS)
    assert (report["applied"], report["duplicate"]) == (8, False)
    assert [seen.body for seen in flaky.proxy.seen] == [data] * 3
    assert told[-1] == (len(data), len(data))


def test_pauses_heed_retry_after_up_to_a_limit(flaky):
    waits = ["7", "Fri, 01 Jan 2100 00:00:00 GMT", "soon"]
    flaky.proxy.faults += [(429, {"Retry-After": wait}) for wait in waits]
    assert flaky.agent.info()["version"] == 0
    assert flaky.pauses == [7, connection.LONGEST_PAUSE, pytest.approx(0.3, abs=0.1)]


@pytest.mark.parametrize(
    ("status", "kind", "tries"),
    [(503, Unavailable, 4), (500, QsteadError, 1), (409, Conflict, 1), (200, QsteadError, 1)],
)
def test_only_passing_failures_are_retried(flaky, status, kind, tries):
    flaky.proxy.faults += [(status, {})] * 9
    with pytest.raises(kind, match=f"answered {status}"):
        flaky.agent.learn(COMMUTE)
    assert len(flaky.proxy.seen) == tries


def test_a_streamed_export_is_retried_until_it_begins(flaky, tmp_path):
    flaky.agent.learn(COMMUTE)
    flaky.proxy.faults += [(503, {}), LOSE_REPLY]
    flaky.agent.export_experience(to=tmp_path / "log.csv")
    assert len(pd.read_csv(tmp_path / "log.csv")) == len(COMMUTE)


def test_an_export_that_breaks_off_leaves_the_old_file(tmp_path):
    def send_half(listener):
        with listener.accept()[0] as peer:
            peer.recv(65_536)
            peer.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nstate\r\n")

    file = tmp_path / "log.csv"
    file.write_text("precious")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=send_half, args=[listener], daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with Client(url) as client, pytest.raises(Unavailable, match="broke off"):
            client.agent("any").export_experience(to=file)
    assert [one.read_text() for one in tmp_path.iterdir()] == ["precious"]


def test_no_server():
    url = f"http://127.0.0.1:{free_port()}"
    with Client(url, retries=1) as client, pytest.raises(Unreachable, match=url):
        client.agent("commute").info()


def test_it_imports_none_of_the_numerics():
    probe = "import sys, service.client; print({'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "set()\n"


def test_its_shapes_have_the_fields_of_the_servers_models():
    def fields(kind):
        return set(getattr(kind, "model_fields", None) or kind.__annotations__)

    modules = agents, decisions, experience, imports, learning, runs
    models = {name: one for module in modules for name, one in vars(module).items()}
    shared = [name for name in vars(shapes) if isinstance(models.get(name), type)]
    shared = [name for name in shared if name not in ("Any", "datetime")]
    assert {"AgentInfo", "Outcome", "ImportReport", "Run"} <= set(shared)
    for name in shared:
        assert fields(getattr(shapes, name)) == fields(models[name]), name
    assert fields(shapes.Settings) == fields(agents.AgentOptions) - {"algorithm"}
    assert fields(shapes.Step) == fields(runs.StepTaken)
