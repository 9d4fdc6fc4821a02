"""Compiling every kernel at start-up, or loading it from the cache, so that no request waits."""

import numpy as np

from service.environments.loops import LEARN, FiniteLoop
from service.environments.textbook import commute
from service.learning import chance, kernels
from service.learning.blueprint import Blueprint
from service.schemas.agents import Design
from service.training import defaults
from service.training.agent import Agent, blank_image
from service.training.playing import scoreboard


def warm_up() -> None:
    """Every agent has the same compiled types, so one small agent will do."""
    finite = commute()
    design = Design(algorithm="q_learning", actions=finite.actions)
    blueprint = Blueprint(defaults.resolve(design, None))
    agent = Agent(blueprint, blank_image(blueprint, finite.labels))
    learner, board = agent.learner, scoreboard(2)
    FiniteLoop(finite, 2, agent, None).play(board, 0, 1, None, LEARN)
    learner.learn(np.zeros((1, blueprint.layout.width)), "")
    agent.decide("highway", [0], 0, explore=True)
    kernels.act(learner.box, True)
    kernels.advance(learner.box, 0.0, False, False, True)
    kernels.end_episode(learner.box, board, 0)
    kernels.has_reached(board, 0)
    kernels.appraise(
        learner.core.table, blueprint.space.kind, *blueprint.space.fire(np.zeros((1, 1)))
    )
    chance.draw(0, 0, 0, 0)
