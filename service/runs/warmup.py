"""Compiling every kernel at start-up, or loading it from the cache, so that no request waits."""

import numpy as np

from service.agents import defaults
from service.environments.loops import LEARN, FiniteLoop
from service.environments.textbook import commute
from service.learning import kernels, rng
from service.runs.playing import scoreboard
from service.runtime.agent import Agent, blank_checkpoint
from service.schemas.agents import AgentOptions
from service.spec.agent_spec import AgentSpec


def warm_up() -> None:
    """Every agent has the same compiled types, so one small agent will do."""
    finite = commute()
    design = AgentOptions(algorithm="q_learning", actions=finite.actions)
    spec = AgentSpec(defaults.resolve(design, None))
    agent = Agent(spec, blank_checkpoint(spec, finite.labels))
    learner, board = agent.learner, scoreboard(2)
    FiniteLoop(finite, 2, agent, None).play(board, 0, 1, None, LEARN)
    learner.learn(np.zeros((1, spec.layout.width)), "")
    agent.decide("highway", [0], 0, explore=True)
    kernels.act(learner.box, True)
    kernels.advance(learner.box, 0.0, False, False, True)
    kernels.end_episode(learner.box, board, 0)
    kernels.has_reached(board, 0)
    kernels.appraise(learner.core.table, spec.space.kind, *spec.space.fire(np.zeros((1, 1))))
    rng.draw(0, 0, 0, 0)
