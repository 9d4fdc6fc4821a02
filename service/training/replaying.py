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


def replay(connection: sa.Connection, head: Head, log: Log) -> int:
    """The agent must be locked. Gives its new version."""
    check_learns(head)
    agent = Agent.load(connection, head)
    agent.attach(connection, head)
    experience.check_work(agent.blueprint, log.size, "body")
    encoded = _encoded(log, agent.blueprint)
    new = agent.look_up(encoded.texts)
    agent.check_room(len(new))
    experience.feed(agent, encoded, new, "transition {}")
    images.save(connection, head.id, head.version + 1, agent.take_changes())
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
