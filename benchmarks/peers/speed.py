"""Print the speed of one in-process reference as JSON: `speed.py NAME`.

Each reference imports its own library, so that the other is not loaded while it is timed.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import gymnasium as gym
import numpy as np

os.environ["PYGAME_HIDE_SUPPORT_PROMPT"] = "1"  # MushroomRL imports pygame, which greets on stdout.

SECONDS = 2
STATES, ACTIONS, BATCH = 500, 6, 10_000
GAMMA = 0.99

Result = dict[str, Any]


def rate(work: Callable[[], object], size: int, unit: str, library: str) -> Result:
    """Time repeats of `work`, which does `size` operations, after one to warm up."""
    work()
    done, start = 0, time.perf_counter()
    while (seconds := time.perf_counter() - start) < SECONDS:
        work()
        done += size
    return {"value": round(done / seconds), "unit": unit, "library": release(library)}


def release(library: str) -> str:
    return f"{library} {version(library)}"


def transitions() -> list[tuple[int, int, float, int]]:
    """Random states, actions, rewards and next states."""
    random = np.random.default_rng(0)
    states, actions, following = random.integers((STATES, ACTIONS, STATES), size=(BATCH, 3)).T
    columns = states, actions, random.normal(size=BATCH), following
    return list(zip(*(column.tolist() for column in columns), strict=True))


def q_learner(info: Any) -> Any:
    from mushroom_rl.algorithms.value import QLearning
    from mushroom_rl.policy import EpsGreedy
    from mushroom_rl.utils.parameters import Parameter

    return QLearning(info, EpsGreedy(Parameter(0.1)), Parameter(0.1))


def mushroom_update() -> Result:
    """The bare update on plain integers, which is quicker than `fit` on arrays."""
    from mushroom_rl.core import MDPInfo
    from mushroom_rl.utils.spaces import Discrete

    agent = q_learner(MDPInfo(Discrete(STATES), Discrete(ACTIONS), GAMMA, horizon=200))
    samples = transitions()

    def work() -> None:
        for state, action, reward, following in samples:
            agent._update(state, action, reward, following, False)

    return rate(work, BATCH, "updates/s", "mushroom-rl")


def vowpal_learn() -> Result:
    """The delta rule with one feature a table cell, which is quicker than a contextual bandit.

    It regresses on the reward and looks at no next state, so it does less than a TD update.
    `value` is for examples parsed beforehand, and `from_text` includes the parsing.
    """
    from vowpalwabbit import Workspace

    workspace = Workspace("--sgd --noconstant --quiet")
    lines = [f"{reward:.4f} | s{state}a{action}" for state, action, reward, _ in transitions()]

    def learning(examples: list[Any]) -> Result:
        def work() -> None:
            for example in examples:
                workspace.learn(example)

        return rate(work, BATCH, "updates/s", "vowpalwabbit")

    from_text = learning(lines)["value"]
    return learning([workspace.example(line) for line in lines]) | {"from_text": from_text}


def mushroom_environment(name: str) -> Any:
    """A Gymnasium environment without its wrappers. MushroomRL's adapter is for the older Gym."""
    from mushroom_rl.core import Environment, MDPInfo
    from mushroom_rl.utils.spaces import Box, Discrete

    env = gym.make(name).unwrapped
    env.reset(seed=0)
    space = env.observation_space
    states = Box(space.low, space.high) if isinstance(space, gym.spaces.Box) else Discrete(space.n)

    class Adapter(Environment):
        def reset(self, state: None = None) -> np.ndarray:
            return np.array(env.reset()[0], ndmin=1)

        def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, dict[str, Any]]:
            state, reward, terminated, _, _ = env.step(int(action[0]))
            return np.array(state, ndmin=1), reward, terminated, {}

    horizon = gym.spec(name).max_episode_steps
    return Adapter(MDPInfo(states, Discrete(env.action_space.n), GAMMA, horizon))


def mushroom_training(agent: Any, environment: Any, steps: int) -> Result:
    from mushroom_rl.core import Core

    core = Core(agent, environment)

    def work() -> None:
        core.learn(n_steps=steps, n_steps_per_fit=1, quiet=True)

    return rate(work, steps, "steps/s", "mushroom-rl")


def mushroom_taxi() -> Result:
    taxi = mushroom_environment("Taxi-v4")
    return mushroom_training(q_learner(taxi.info), taxi, steps=5000)


def mushroom_mountain_car() -> Result:
    """SARSA(λ) on ten tilings of 10 by 10, as in MushroomRL's tutorial."""
    from mushroom_rl.algorithms.value import SARSALambdaContinuous
    from mushroom_rl.approximators.parametric import LinearApproximator
    from mushroom_rl.features import Features
    from mushroom_rl.features.tiles import Tiles
    from mushroom_rl.policy import EpsGreedy
    from mushroom_rl.utils.parameters import Parameter

    car = mushroom_environment("MountainCar-v0")
    space, actions = car.info.observation_space, car.info.action_space.n
    features = Features(tilings=Tiles.generate(10, [10, 10], space.low, space.high))
    shapes = {"input_shape": (features.size,), "output_shape": (actions,), "n_actions": actions}
    agent = SARSALambdaContinuous(
        car.info,
        EpsGreedy(Parameter(0.0)),
        LinearApproximator,
        learning_rate=Parameter(0.01),
        lambda_coeff=0.9,
        features=features,
        approximator_params=shapes,
    )
    return mushroom_training(agent, car, steps=1000)


REFERENCES = {
    reference.__name__: reference
    for reference in (
        mushroom_update,
        vowpal_learn,
        mushroom_taxi,
        mushroom_mountain_car,
    )
}

if __name__ == "__main__":
    if len(sys.argv) != 2 or (name := sys.argv[1]) not in REFERENCES:
        sys.exit(f"usage: speed.py {{{','.join(REFERENCES)}}}")
    print(json.dumps({"name": name} | REFERENCES[name]()))
