"""What needs trimmed experience says so, and never gives a part as the whole."""

import pytest

from tests.experience.test_relearn import relearn
from tests.journal.agents import (
    LOG,
    cloned,
    in_the_view,
    pay,
    rewards_of,
    tend,
    through_an_archive,
)
from tests.logs import imported, send
from tests.samples import refused
from tests.servers import Server, eventually

MEAN = {"alpha": "1/n", "gamma": 1}


def check_says_so(agent, through):
    refused(agent.api.get(f"{agent.path}/experience"), 422, "trimmed", f"version {through}")
    for body in {}, {"method": "fit"}, {"name": "unmade"}:
        refused(agent.send("/relearn", **body), 422, "trimmed", f"version {through}", "partial")
    assert agent.get("/rewards")["trimmed_through"] == through


@pytest.fixture
def trimmed(server):
    """It earned 1 to 6, with a snapshot after 4, and its journal keeps the last three."""
    agent = server.api.agent("td0", **MEAN)
    pay(agent, 1, 2, 3, 4)
    agent.post("/snapshots", name="four")
    pay(agent, 5, 6)
    tend(server, agent, limit=3)
    return agent


def test_the_oldest_goes_and_every_copy_says_so(server, trimmed):
    for agent in trimmed, cloned(trimmed), through_an_archive(trimmed):
        check_says_so(agent, through=3)
        assert rewards_of(agent, from_version=4) == [4, 5, 6]
        assert in_the_view(server, agent) == (3, 15)
        assert agent.value("a")["value"] == 3.5


def test_a_span_of_time_that_reaches_into_the_trimmed_part(trimmed):
    first = trimmed.get("/experience", from_version=4)[0]["time"]
    assert rewards_of(trimmed, since=first) == [4, 5, 6]
    for span in {"until": first}, {"since": "2001-01-01T00:00:00Z"}, {"to_version": 2}:
        refused(trimmed.api.get(f"{trimmed.path}/experience", params=span), 422, "trimmed")


def test_relearning_goes_on_from_a_snapshot_or_with_consent(trimmed):
    inside = [{"from_version": 2, "to_version": 2}]
    refused(trimmed.send("/relearn", snapshot="four", without=inside), 422, "cannot be left out")
    relearn(trimmed, snapshot="four", without=[{"from_version": 6}])
    assert trimmed.value("a")["value"] == 3
    relearn(trimmed, partial=True)
    assert trimmed.value("a")["value"] == 4.5


def test_a_span_of_time_that_a_snapshot_may_have_learned_cannot_be_left_out(server, trimmed):
    tend(server, trimmed, limit=2)
    span = {"until": trimmed.get("/experience", from_version=5)[0]["time"]}
    refused(trimmed.send("/relearn", snapshot="four", without=[span]), 422, "trimmed")


def test_leaving_out_all_that_is_trimmed_makes_the_rest_whole(trimmed):
    relearn(trimmed, without=[{"to_version": 3}])
    assert (trimmed.value("a")["value"], rewards_of(trimmed)) == (5, [4, 5, 6])


def test_a_pooled_fit_is_not_made_again_from_a_part(server):
    agent = server.api.agent("td0", **MEAN)
    first = imported(agent, LOG.format(1, 10))
    pay(agent, 1, 1, 4)
    relearn(agent, method="fit")
    tend(server, agent, limit=1)
    refused(send(agent, LOG.format(2, 20)), 409, "trimmed", "replace=true")
    refused(server.api.delete(f"{agent.path}/imports/{first['id']}"), 409, "trimmed")
    refused(agent.send("/relearn"), 422, "trimmed")
    assert agent.value("a")["value"] == 4
    report = imported(agent, LOG.format(2, 20), replace=True)
    assert (agent.value("a")["value"], report["fitted"]) == (15, 2)
    agent.post(f"/snapshots/{report['snapshot']}/restore")
    assert agent.value("a")["value"] == 4


def test_the_setting_trims_and_at_0_keeps_only_fitted_imports(new_database):
    with Server(new_database(), journal_limit=4, retention=0.5) as server:
        agent = server.api.agent("td0", **MEAN)
        pay(agent, *range(1, 9))
        assert eventually(lambda: agent.get("/rewards")["trimmed_through"], 60) == 4
        check_says_so(agent, through=4)

        server.settings["journal_limit"] = 0
        server.restart()
        eventually(lambda: agent.get("/rewards")["trimmed_through"] == 8, 60)
        pay(agent, 9)
        assert imported(agent, LOG.format(1, 10), method="replay")["applied"] == 1
        assert imported(agent, LOG.format(1, 10), method="replay")["applied"] == 0
        for one in agent, through_an_archive(agent):
            check_says_so(one, through=10)
            assert (one.get("/rewards")["sources"], one.value("a")["value"]) == ([], 5.5)

        fitted = server.api.agent("td0", **MEAN)
        for episode in 1, 2:
            imported(fitted, LOG.format(episode, episode))
        relearn(fitted)
        assert (rewards_of(fitted), fitted.value("a")["value"]) == ([1, 2], 1.5)
