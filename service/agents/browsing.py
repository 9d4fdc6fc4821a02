"""Looking through an agent: its rows, its rules, and its history."""

import sqlalchemy as sa

from service.agents.values import TableSlice
from service.errors import Invalid
from service.learning import td_errors
from service.runtime.paging import page
from service.runtime.store import Store
from service.schemas import limits
from service.schemas.common import Json
from service.schemas.learning import ErrorHistory
from service.schemas.runs import Curve
from service.spec.agent_spec import AgentSpec
from service.storage import agents, checkpoints


def rows(
    store: Store, name: str, search: str, visited: bool, after: int, limit: int, sentences: bool
) -> Json:
    """A page of states, or of fuzzy rules, in the table's order."""
    with store.database.read() as connection:
        agent_row = agents.get(connection, name)
        spec = AgentSpec(agents.config(connection, agent_row.id))
        if sentences and not spec.space.is_fuzzy:
            raise Invalid("only an agent whose inputs have fuzzy `sets` has rules", "inputs")
        limit = min(limit, limits.REPLY_VALUES // spec.columns)
        states = checkpoints.states_after(
            connection, agent_row.id, after, search, visited, limit + 1
        )
        found = checkpoints.excerpt(connection, agent_row.id, states.number.tolist())
    assert found
    table = TableSlice.of_excerpt(spec, found, states.number)
    items = table.sentences(states.label) if sentences else table.listed(states.label)
    return page(items, limit, lambda _: states.number[limit - 1])


def episodes(store: Store, name: str, after: int, limit: int) -> Json:
    with store.database.read() as connection:
        found = checkpoints.read_episodes(
            connection, agents.get(connection, name).id, after, limit + 1
        )
    lines = zip(*(column.tolist() for column in found), strict=True)
    items = [dict(zip(found._fields, line, strict=True)) for line in lines]
    return page(items, limit, lambda item: item["episode"])


def curve(store: Store, name: str, points: int) -> Curve:
    with store.database.read() as connection:
        agent_id = agents.get(connection, name).id
        ends, [mean] = mean_returns(connection, [agent_id], played(connection, agent_id), points)
    return Curve(episodes=ends, mean=mean)


def played(connection: sa.Connection, agent_id: int) -> int:
    return int(agents.counters(connection, agent_id)[0]["played"])


def mean_returns(
    connection: sa.Connection, agent_ids: list[int], last: int, points: int
) -> tuple[list[int], list[list[float]]]:
    """The ends of at most `points` stretches of episodes, and each agent's mean in each."""
    width = max(1, -(-last // points))
    return _ends(last, width), [
        checkpoints.mean_returns(connection, i, last, width) for i in agent_ids
    ]


def errors(store: Store, name: str) -> ErrorHistory:
    with store.database.read() as connection:
        counters, _ = agents.counters(connection, agents.get(connection, name).id)
    ends, means = td_errors.history(counters)
    return ErrorHistory(updates=ends, mean_abs_td_error=means)


def _ends(last: int, width: int) -> list[int]:
    return [min(end, last) for end in range(width, last + width, width)]
