"""Feeding a log through the online rule."""

import sqlalchemy as sa

from service.learning.transitions import Transitions
from service.runtime.loaded_agent import LoadedAgent
from service.runtime.writer import check_learns, refusing_overflow
from service.spec.columns import Location
from service.storage import checkpoints
from service.storage.agents import AgentRow

# With an import's id, a part that says that the table has learned it. It
# comes and goes with a restore, a clone or a new table.
MARK = "replayed/"


def replayed(connection: sa.Connection, agent_row: AgentRow) -> set[str]:
    """The ids of the imports that the table has learned."""
    return {
        name.removeprefix(MARK)
        for name in checkpoints.read_attachments(connection, agent_row.id)
        if name.startswith(MARK)
    }


def replay(connection: sa.Connection, agent_row: AgentRow, log: Transitions, import_id: str) -> int:
    """The agent must be locked. Gives its new version."""
    check_learns(agent_row)
    agent = LoadedAgent.load(connection, agent_row)
    agent.attach(connection, agent_row)
    agent.spec.check_work(len(log), "body")
    with refusing_overflow(Location("transitions")):
        agent.learn(log.compacted())
    changes = agent.take_changes()
    changes.attachments[MARK + import_id] = b"1"
    checkpoints.save(connection, agent_row.id, agent_row.version + 1, changes)
    return agent_row.version + 1
