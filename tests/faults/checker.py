"""Compares what the servers hold with a sequential replay of what they acknowledged."""

from collections import defaultdict

import numpy as np

from tests.faults.traffic import LEARNERS, RUN_EPISODES, RUNNER
from tests.in_process import new_agent, teach
from tests.servers import Agent


def check(api, traffic):
    """Gives the counts of what was checked."""
    for name, design in LEARNERS.items():
        _check_learner(Agent(api, name), design, traffic.writes[name], traffic.reads[name])

    runner, calm = Agent(api, "runner"), api.agent(**RUNNER)
    calm.run(episodes=traffic.counts["runs"] * RUN_EPISODES)
    assert runner.rows() == calm.rows(), "the runs ended on another table than a calm run"
    assert runner.get("/curve", points=10_000) == calm.get("/curve", points=10_000)
    totals = {"writes": traffic.writes, "reads": traffic.reads}
    return {name: sum(map(len, lists.values())) for name, lists in totals.items()} | traffic.counts


def _check_learner(agent, design, writes, reads):
    writes, reads_at = sorted(writes, key=lambda write: write[0]), defaultdict(list)
    versions = list(range(1, agent.get()["version"] + 1))
    assert [version for version, _ in writes] == versions, "an update was lost or doubled"
    for floor, read in reads:
        assert read["version"] >= floor, "a read was stale"
        reads_at[read["version"]].append(read)

    replica = new_agent(**design)
    for version, steps in writes:
        teach(replica, *steps)
        for read in reads_at[version] if replica.spec.space.is_labelled else ():
            row = replica.rows.get(read["state"])
            expected = [0, 0, 0] if row is None else replica.learner.table.q[row].tolist()
            assert list(read["action_values"].values()) == expected, "a read was wrong"

    table, rows = replica.learner.table, agent.rows()
    for field, expected in ("action_values", table.q), ("action_visits", table.visits):
        stored = [list(row[field].values()) for row in rows]
        count = replica.states if replica.spec.space.is_labelled else len(expected)
        assert np.array_equal(stored, expected[:count]), "the table differs from the replay"
