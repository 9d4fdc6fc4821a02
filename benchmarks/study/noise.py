"""Does FQL stand noisy observations better than bins? The server imports these environments."""

from functools import partial
from typing import Any

import gymnasium
import numpy as np

from benchmarks.study.trials import greedy, number, table, trained
from service.environments.presets import PRESETS
from tests.servers import Api

PERCENTS = (0, 3, 10)
NAMES = {
    (task, percent): f"Noisy{percent}{task}"
    for task in ("CartPole-v1", "MountainCar-v0")
    for percent in PERCENTS
}
SETTING = " ".join(f"{__name__}:{name}" for name in NAMES.values())


class Noisy(gymnasium.ObservationWrapper):
    """Normal noise, whose deviation is a percentage of each input's range in the fuzzy preset."""

    def __init__(self, task: str, percent: int) -> None:
        super().__init__(gymnasium.make(task).unwrapped)
        inputs = PRESETS[task]["fql"].settings["inputs"]
        self.deviation = np.array([item["high"] - item["low"] for item in inputs]) * percent / 100

    def observation(self, observation: Any) -> Any:
        return observation + self.deviation * self.np_random.standard_normal(len(observation))


for (task, percent), name in NAMES.items():
    cap = gymnasium.spec(task).max_episode_steps
    gymnasium.register(name, partial(Noisy, task, percent), max_episode_steps=cap)


def noise(api: Api, seeds: range) -> None:
    """The third learner differs from the first only in its inputs, which are the second's."""
    rows: list[list[object]] = []
    for task in "CartPole-v1", "MountainCar-v0":
        fuzzy, binned = (PRESETS[task][name].settings for name in ("fql", "q_learning"))
        learners = {
            "FQL, 200 episodes": (fuzzy | {"algorithm": "fql"}, 200),
            "Bins, their preset, 1,000 episodes": (binned | {"algorithm": "q_learning"}, 1_000),
            "Bins, FQL's rates and replay, 200 episodes": (
                fuzzy | {"algorithm": "q_learning", "inputs": binned["inputs"]},
                200,
            ),
        }
        for title, (design, episodes) in learners.items():
            rows.append([task, title])
            for percent in PERCENTS:
                done = trained(
                    api,
                    design | {"environment": NAMES[task, percent]},
                    seeds[:7],
                    episodes=episodes,
                )
                rows[-1].append(number(np.median([greedy(agent) for agent, _ in done])))
    table("Noise", ["Task", "Learner", *(f"{percent}%" for percent in PERCENTS)], rows)
