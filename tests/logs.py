"""Sending logs, and reading what came of them."""

from tests.samples import DATA
from tests.servers import ok

COMMUTE_COLUMNS = {"episode": "day", "order_by": "leg", "state": "road", "reward": "minutes_saved"}
SARS_COLUMNS = {"state": "s", "action": "a", "reward": "r", "next_state": "sp"}


def sample(name):
    return (DATA / name).read_bytes()


def send(agent, data, headers=None, **params):
    return agent.api.post(f"{agent.path}/imports", content=data, params=params, headers=headers)


def imported(agent, data, **params):
    return ok(send(agent, data, **params))


def values(agent):
    return {row["state"]: row["value"] for row in agent.rows() if row["visits"]}
