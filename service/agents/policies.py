"""What acts for a td0 agent: chance, a table, or a copy of another agent."""

from typing import Any

import numpy as np

from service.environments.finite import TOLERANCE
from service.environments.loops import Policy
from service.errors import Invalid
from service.formats import archive
from service.learning.features import LABELS
from service.learning.jit import Bools, Floats
from service.runtime.agent import Agent
from service.schemas.agents import PolicySpec
from service.schemas.labels import label
from service.spec.agent_spec import AgentSpec


def policy_of(spec: AgentSpec, copied: bytes) -> Policy | None:
    """`copied` is the archive of the agent that the policy names, if it names one."""
    wanted = spec.config.policy
    if not isinstance(wanted, PolicySpec):
        return _uniform if wanted else None
    return _of_agent(copied) if wanted.agent else _of_table(spec, wanted.table or {})


def _uniform(_state: Any, allowed: Bools) -> Floats:
    return np.where(allowed, 1 / np.count_nonzero(allowed), 0.0)


def _of_table(spec: AgentSpec, table: dict[str, Any]) -> Policy:
    space, lines = spec.space, {}
    for state, entry in table.items():
        field, line = f"policy.table.{state}", np.zeros(len(spec.actions.labels))
        for action, probability in (entry if isinstance(entry, dict) else {entry: 1}).items():
            line[spec.actions.find(action, field)] = probability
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
    config, checkpoint = archive.checkpoint_of(archive.unpack(copied))
    return greedy(Agent(AgentSpec(config), checkpoint))


def greedy(agent: Agent) -> Policy:
    def policy(state: Any, allowed: Bools) -> Floats:
        choice, _ = agent.decide(state, agent.spec.masks(allowed[None])[0], 0, explore=False)
        return np.eye(1, len(allowed), int(choice))[0, :]

    return policy
