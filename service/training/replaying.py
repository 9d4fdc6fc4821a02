"""Feeding a log through the online rule."""

import numpy as np
import sqlalchemy as sa

from service.learning.blueprint import Blueprint
from service.learning.core import ACTION, NEXT_ACTION, REWARD, STATE, TERMINATED, TRUNCATED
from service.learning.log import Log
from service.storage import images
from service.storage.agents import Head
from service.training import experience
from service.training.agent import Agent
from service.training.experience import Experience
from service.training.writer import check_learns

# With an import's id, a part that says that the table has learned it. It is in the image, so it
# comes and goes with a restore, a clone or a new table.
MARK = "replayed/"


def replayed(connection: sa.Connection, head: Head) -> set[str]:
    """The ids of the imports that the table has learned."""
    return images.part_names(connection, head.id, MARK)


def replay(connection: sa.Connection, head: Head, log: Log, import_id: str) -> int:
    """The agent must be locked. Gives its new version."""
    check_learns(head)
    agent = Agent.load(connection, head)
    agent.attach(connection, head)
    experience.check_work(agent.blueprint, log.size, "body")
    encoded = _encoded(log, agent.blueprint)
    new = agent.look_up(encoded.texts)
    agent.check_room(len(new))
    experience.feed(agent, encoded, new, "transition {}")
    changes = agent.take_changes()
    changes.parts[MARK + import_id] = b"1"
    images.save(connection, head.id, head.version + 1, changes)
    return head.version + 1


def _encoded(log: Log, blueprint: Blueprint) -> Experience:
    """Episodes follow one another whole, so one trace serves them all."""
    texts, layout = log.labels_in_use(), blueprint.layout
    steps = log.numbered({text: i for i, text in enumerate(texts)})
    lines = np.zeros((log.size, layout.picks))
    lines[:, ACTION], lines[:, NEXT_ACTION] = steps.action, steps.next_action
    lines[:, TERMINATED], lines[:, TRUNCATED] = steps.terminated, steps.truncated
    lines[:, REWARD] = steps.reward
    lines[:, STATE : layout.forbidden] = np.column_stack([steps.state, steps.next_state])
    return Experience(lines, texts, [("import", log.size)])
