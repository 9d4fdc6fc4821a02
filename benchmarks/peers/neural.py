"""Train DQN, Double DQN and A2C on CartPole and MountainCar, and write neural.json.

DQN and A2C are Stable-Baselines3's, with the settings of RL Baselines3 Zoo 2.9.2. It has no Double
DQN, so that one is Tianshou's, given the Zoo's DQN settings. A run ends at the mark or when its
steps are spent, and the greedy score is that of the network at that moment.
"""

import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import count, product
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3 import A2C, DQN
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.utils import LinearSchedule, set_random_seed
from stable_baselines3.common.vec_env import VecNormalize
from tianshou.algorithm.modelfree import dqn as tianshou
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, ReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step
from zoo import A2C_ENVS, A2C_NORMALIZED, A2C_STEPS, DQN_SETTINGS, DQN_STEPS

MARKS = {"CartPole-v1": 497, "MountainCar-v0": -155}
SEEDS = (1000, 1001, 1002)
WINDOW = 10
GREEDY_EPISODES = 100
LIBRARIES = ("stable-baselines3", "tianshou", "torch", "gymnasium", "numpy")

Policy = Callable[[np.ndarray], Any]
Learner = tuple[Callable[[], object], Policy]  # How to train, and how to act greedily afterwards.


class Finished(Exception):
    """Raised through a library's training loop to end it."""


@dataclass
class Score:
    """The episodes of one run, in the order they ended, over all of its environments."""

    mark: int
    budget: int
    steps: int = 0
    returns: list[int] = field(default_factory=list)

    @property
    def reached(self) -> bool:
        return len(self.returns) >= WINDOW and fmean(self.returns[-WINDOW:]) >= self.mark


class Scored(gym.Wrapper):
    """Keeps the score below any normalisation, so that every library is judged alike."""

    def __init__(self, env: gym.Env, score: Score) -> None:
        super().__init__(env)
        self.score = score
        self.total = 0.0

    def step(self, action: int) -> tuple[Any, ...]:
        if self.score.steps == self.score.budget:
            raise Finished
        _, reward, terminated, truncated, _ = outcome = self.env.step(action)
        self.score.steps += 1
        self.total += reward
        if terminated or truncated:
            self.score.returns.append(round(self.total))
            self.total = 0.0
            if self.score.reached:
                raise Finished
        return outcome


def dqn(environment: str, seed: int, score: Score) -> Learner:
    settings = dict(DQN_SETTINGS[environment])
    # Exploration decays over the Zoo's number of steps even where the budget is larger.
    settings["exploration_fraction"] *= DQN_STEPS[environment] / score.budget
    env = Scored(gym.make(environment), score)
    model = DQN("MlpPolicy", env, seed=seed, device="cpu", **settings)
    return lambda: model.learn(score.budget), lambda x: model.predict(x, deterministic=True)[0]


def double_dqn(environment: str, seed: int, score: Score) -> Learner:
    zoo = DQN_SETTINGS[environment]
    set_random_seed(seed)
    env = Scored(gym.make(environment), score)
    env.action_space.seed(seed)
    network = Net(
        state_shape=env.observation_space.shape,
        action_shape=int(env.action_space.n),
        hidden_sizes=zoo["policy_kwargs"]["net_arch"],
    )
    policy = tianshou.DiscreteQLearningPolicy(model=network, action_space=env.action_space)
    # The Zoo counts environment steps between target updates; Tianshou counts gradient steps.
    rounds_per_target = max(1, zoo["target_update_interval"] / zoo["train_freq"])
    algorithm = tianshou.DQN(
        policy=policy,
        optim=AdamOptimizerFactory(lr=zoo["learning_rate"]),
        gamma=zoo["gamma"],
        target_update_freq=round(rounds_per_target * zoo["gradient_steps"]),
        is_double=True,
        huber_loss_delta=1.0,
    )
    buffer = ReplayBuffer(zoo["buffer_size"], random_seed=seed)
    collector = Collector(algorithm, DummyVectorEnv([lambda: env]), buffer, exploration_noise=True)
    collector.reset(gym_reset_kwargs={"seed": seed})
    epsilon = LinearSchedule(1.0, zoo["exploration_final_eps"], zoo["exploration_fraction"])

    def train() -> None:
        with policy_within_training_step(policy):
            collector.collect(n_step=zoo["learning_starts"], random=True)
            for step in count(zoo["learning_starts"], zoo["train_freq"]):
                policy.set_eps_training(epsilon(1 - step / DQN_STEPS[environment]))
                collector.collect(n_step=zoo["train_freq"])
                for _ in range(zoo["gradient_steps"]):
                    algorithm.update(buffer, zoo["batch_size"])

    return train, policy.compute_action


def a2c(environment: str, seed: int, score: Score) -> Learner:
    envs = make_vec_env(lambda: Scored(gym.make(environment), score), A2C_ENVS[environment], seed)
    if normalized := environment in A2C_NORMALIZED:
        envs = VecNormalize(envs)
    model = A2C("MlpPolicy", envs, seed=seed, device="cpu")

    def act(x: np.ndarray) -> np.ndarray:
        return model.predict(envs.normalize_obs(x) if normalized else x, deterministic=True)[0]

    return lambda: model.learn(score.budget), act


LEARNERS = {"dqn": dqn, "double_dqn": double_dqn, "a2c": a2c}
# DQN gets to CartPole's mark just as the Zoo's steps run out, so it is given twice as many.
DQN_BUDGETS = DQN_STEPS | {"CartPole-v1": 100_000}
BUDGETS = {"dqn": DQN_BUDGETS, "double_dqn": DQN_BUDGETS, "a2c": A2C_STEPS}


def greedy_mean(environment: str, seed: int, act: Policy) -> float:
    env = gym.make(environment)
    total = 0.0
    for episode in range(GREEDY_EPISODES):
        state, _ = env.reset(seed=seed * GREEDY_EPISODES + episode)
        terminated = truncated = False
        while not (terminated or truncated):
            state, reward, terminated, truncated, _ = env.step(int(act(state)))
            total += reward
    return total / GREEDY_EPISODES


def measure(learner: str, environment: str, seed: int) -> dict[str, Any]:
    """One run. Its CPU time is that of training alone, without imports, set-up or evaluation."""
    score = Score(MARKS[environment], BUDGETS[learner][environment])
    train, act = LEARNERS[learner](environment, seed, score)
    start = time.process_time()
    with suppress(Finished):
        train()
    seconds = round(time.process_time() - start, 1)
    print(f"{learner} on {environment}, seed {seed}: {seconds} s", file=sys.stderr)
    return {
        "learner": learner,
        "environment": environment,
        "seed": seed,
        "episodes_to_mark": len(score.returns) if score.reached else None,
        "cpu_seconds_to_mark": seconds if score.reached else None,
        "cpu_seconds": seconds,
        "steps": score.steps,
        "greedy_mean": greedy_mean(environment, seed, act),
        "returns": score.returns,
    }


def report(runs: list[dict[str, Any]]) -> str:
    """JSON with the header on the first line and then one run a line."""
    header = {
        "versions": {library: version(library) for library in LIBRARIES},
        "step_budgets": BUDGETS,
        "marks": MARKS,
        "window": WINDOW,
        "greedy_episodes": GREEDY_EPISODES,
    }
    lines = ",\n".join(json.dumps(run, separators=(",", ":")) for run in runs)
    return f'{{"header": {json.dumps(header)}, "runs": [\n{lines}\n]}}\n'


if __name__ == "__main__":
    text = report([measure(*run) for run in product(LEARNERS, MARKS, SEEDS)])
    Path(__file__).with_suffix(".json").write_text(text)
    print(text, end="")
