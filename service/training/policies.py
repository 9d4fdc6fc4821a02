"""What acts for a td0 agent: chance, a table, or a copy of another agent."""

from typing import Any

import numpy as np

from service.environments.finite import TOLERANCE
from service.environments.loops import Policy
from service.errors import Invalid
from service.files import archive
from service.learning.blueprint import Blueprint
from service.learning.features import LABELS
from service.learning.jit import Bools, Floats
from service.schemas.agents import PolicySpec
from service.schemas.labels import label
from service.training.agent import Agent


def policy_of(blueprint: Blueprint, copied: bytes) -> Policy | None:
    """`copied` is the archive of the agent that the policy names, if it names one."""
    spec = blueprint.config.policy
    if not isinstance(spec, PolicySpec):
        return _uniform if spec else None
    return _of_agent(copied) if spec.agent else _of_table(blueprint, spec.table or {})


def _uniform(_state: Any, allowed: Bools) -> Floats:
    return np.where(allowed, 1 / np.count_nonzero(allowed), 0.0)


def _of_table(blueprint: Blueprint, table: dict[str, Any]) -> Policy:
    space, lines = blueprint.space, {}
    for state, entry in table.items():
        field, line = f"policy.table.{state}", np.zeros(len(blueprint.actions.labels))
        for action, probability in (entry if isinstance(entry, dict) else {entry: 1}).items():
            line[blueprint.actions.find(action, field)] = probability
        if abs(line.sum() - 1) > TOLERANCE:
            raise Invalid(f"the probabilities add up to {line.sum():g}, not 1", field)
        if space.kind != LABELS and (row := space.row(state)) is None:
            raise Invalid("is not a list of bin numbers, such as [3,0]", field)
        lines[label(state, field) if space.kind == LABELS else row] = line

    def policy(state: Any, allowed: Bools) -> Floats:
        key = label(state) if space.kind == LABELS else space.fire(np.array([state]))[0][0, 0]
        weights = lines[key] * allowed if key in lines else allowed
        return weights / weights.sum() if weights.any() else _uniform(state, allowed)

    return policy


def _of_agent(copied: bytes) -> Policy:
    config, image = archive.image_of(archive.unpack(copied))
    return greedy(Agent(Blueprint(config), image))


def greedy(agent: Agent) -> Policy:
    def policy(state: Any, allowed: Bools) -> Floats:
        choice, _ = agent.decide(state, agent.blueprint.masks(allowed[None])[0], 0, explore=False)
        return np.eye(1, len(allowed), int(choice))[0, :]

    return policy
