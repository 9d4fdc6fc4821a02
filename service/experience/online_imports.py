"""Feeding a log through the online rule."""

import numpy as np
import sqlalchemy as sa

from service.agents import learn
from service.agents.learn import Experience
from service.learning.core import ACTION, NEXT_ACTION, REWARD, STATE, TERMINATED, TRUNCATED
from service.learning.log import Log
from service.runtime.agent import Agent
from service.runtime.writer import check_learns
from service.spec.agent_spec import AgentSpec
from service.storage import checkpoints
from service.storage.agents import AgentRow

# With an import's id, a part that says that the table has learned it. It
# comes and goes with a restore, a clone or a new table.
MARK = "replayed/"


def replayed(connection: sa.Connection, agent_row: AgentRow) -> set[str]:
    """The ids of the imports that the table has learned."""
    return checkpoints.part_names(connection, agent_row.id, MARK)


def replay(connection: sa.Connection, agent_row: AgentRow, log: Log, import_id: str) -> int:
    """The agent must be locked. Gives its new version."""
    check_learns(agent_row)
    agent = Agent.load(connection, agent_row)
    agent.attach(connection, agent_row)
    learn.check_work(agent.spec, log.size, "body")
    encoded = _encoded(log, agent.spec)
    new = agent.look_up(encoded.texts)
    agent.check_room(len(new))
    learn.feed(agent, encoded, new, "transition {}")
    changes = agent.take_changes()
    changes.parts[MARK + import_id] = b"1"
    checkpoints.save(connection, agent_row.id, agent_row.version + 1, changes)
    return agent_row.version + 1


def _encoded(log: Log, spec: AgentSpec) -> Experience:
    """Episodes follow one another whole, so one trace serves them all."""
    texts, layout = log.labels_in_use(), spec.layout
    steps = log.numbered({text: i for i, text in enumerate(texts)})
    lines = np.zeros((log.size, layout.picks))
    lines[:, ACTION], lines[:, NEXT_ACTION] = steps.action, steps.next_action
    lines[:, TERMINATED], lines[:, TRUNCATED] = steps.terminated, steps.truncated
    lines[:, REWARD] = steps.reward
    lines[:, STATE : layout.forbidden] = np.column_stack([steps.state, steps.next_state])
    return Experience(lines, texts, [("import", log.size)])
