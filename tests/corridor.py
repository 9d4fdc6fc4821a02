"""Environments such as an operator might add."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Corridor(gymnasium.Env):
    """States and actions that do not count from 0, and a mask."""

    observation_space = spaces.Discrete(5, start=-2)
    action_space = spaces.Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return self.place, {}

    def step(self, action):
        self.place += action
        mask = np.array([self.place > -2, 1, 1], np.int8)
        return (
            np.int64(self.place),
            float(self.place == 2),
            self.place == 2,
            False,
            {"action_mask": mask},
        )


class Drift(gymnasium.Env):
    """An unbounded observation, which breaks down at the sixth step."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.place += 1
        return np.array([self.place if self.place < 6 else np.nan], np.float32), 0, False, False, {}


gymnasium.register("Corridor-v0", Corridor)
gymnasium.register("Drift-v0", Drift)
