"""Agents in their server-side environments: stepping, and evaluating."""

import numpy as np

from service.agents.learn import check_work
from service.agents.policies import policy_of
from service.environments.catalog import Environment
from service.environments.loops import LEARN, Loop, Tape, open_loop
from service.errors import Invalid
from service.learning.checkpoint import Episodes
from service.learning.kernels import Scoreboard
from service.runtime.agent import EPISODE_PART, POLICY_PART, Agent
from service.runtime.idempotency import IdempotencyKey
from service.runtime.store import Store
from service.runtime.writer import LockedAgent, Write
from service.schemas import limits
from service.schemas.agents import Config
from service.schemas.runs import Evaluation, EvaluationRequest
from service.storage import agents

FINITE_SPEEDUP = 50  # Steps of the compiled loop that cost as much as one through Gymnasium.


def environment_of(store: Store, config: Config) -> Environment:
    if not config.environment:
        raise Invalid("this agent has none; make one that has, or post transitions", "environment")
    return store.catalog.open(config.environment)


def scoreboard(episodes: int, target: float | None = None, window: int = 1) -> Scoreboard:
    steps = np.zeros(episodes, np.int64)
    return Scoreboard(
        np.zeros(episodes), steps, np.nan if target is None else float(target), window
    )


def loop_of(store: Store, agent: Agent) -> Loop:
    if agent.loop is None:
        environment = environment_of(store, agent.spec.config)
        policy = policy_of(agent.spec, agent.parts[POLICY_PART])
        taken = np.frombuffer(agent.parts[EPISODE_PART]).tolist()
        agent.loop = open_loop(environment, agent, policy, taken)
    return agent.loop


def train(
    agent: Agent, loop: Loop, board: Scoreboard, finished: int, steps: int, tape: Tape | None
) -> int:
    """Play and learn, as `kernels.play` says, and add the episodes to the agent's history."""
    played = agent.learner.tally["played"]
    with agent.learner.tracing("server"):
        after = loop.play(board, finished, steps, tape, LEARN)
    numbers = played + 1 + np.arange(after - finished)
    agent.finished.append(
        Episodes(numbers, board.returns[finished:after], board.steps[finished:after])
    )
    return after


async def step(store: Store, name: str, steps: int, key: IdempotencyKey | None) -> bytes:
    def write(locked: LockedAgent) -> object:
        agent = locked.agent
        loop, tape = loop_of(store, agent), Tape()
        check_work(agent.spec, steps, "steps")
        locked.raise_version()
        train(agent, loop, scoreboard(steps + 1), 0, steps, tape)
        return {"version": locked.version, "steps": tape}

    return await store.writer.submit(Write(name, write, key))


def copy_of(store: Store, name: str) -> Agent:
    """An agent to do with as one likes: nothing will be saved."""
    with store.database.read() as connection:
        return Agent.load(connection, agents.get(connection, name))


def evaluate(store: Store, name: str, asked: EvaluationRequest) -> Evaluation:
    agent = copy_of(store, name)
    environment = environment_of(store, agent.spec.config)
    allowance = limits.EVALUATION_STEPS * (FINITE_SPEEDUP if environment.finite else 1)
    each = agent.spec.space.firing * agent.spec.columns
    allowance = min(allowance, limits.WORK // each)
    if asked.episodes * environment.max_steps > allowance:
        most = allowance // environment.max_steps
        raise Invalid(
            f"at most {most:,}, with up to {environment.max_steps:,} steps each", "episodes"
        )

    tally, agent.parts[EPISODE_PART] = agent.learner.tally, b""
    tally["played"], tally["steps"], tally["total_reward"], tally["promised_action"] = 0, 0, 0, -1
    board = scoreboard(asked.episodes)
    loop_of(store, agent).play(board, 0, allowance, None, asked.seed)
    return Evaluation(
        mean_return=board.returns.mean(),
        std_return=board.returns.std(),
        returns=board.returns.tolist(),
        version=agent.version,
    )
