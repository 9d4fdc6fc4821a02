"""The hyperparameters that RL Baselines3 Zoo 2.9.2 publishes, and torch's set-up for one core."""

from typing import Any

import torch

torch.set_num_threads(1)
torch.set_flush_denormal(True)  # Adam's moments for dead units decay into slow subnormal floats.

DQN_STEPS = {"CartPole-v1": 50_000, "MountainCar-v0": 120_000}
DQN_SETTINGS: dict[str, dict[str, Any]] = {
    "CartPole-v1": {
        "learning_rate": 2.3e-3,
        "batch_size": 64,
        "buffer_size": 100_000,
        "learning_starts": 1000,
        "gamma": 0.99,
        "target_update_interval": 10,
        "train_freq": 256,
        "gradient_steps": 128,
        "exploration_fraction": 0.16,
        "exploration_final_eps": 0.04,
        "policy_kwargs": {"net_arch": [256, 256]},
    },
    "MountainCar-v0": {
        "learning_rate": 4e-3,
        "batch_size": 128,
        "buffer_size": 10_000,
        "learning_starts": 1000,
        "gamma": 0.98,
        "target_update_interval": 600,
        "train_freq": 16,
        "gradient_steps": 8,
        "exploration_fraction": 0.2,
        "exploration_final_eps": 0.07,
        "policy_kwargs": {"net_arch": [256, 256]},
    },
}

# Apart from these, the Zoo leaves A2C at its defaults.
A2C_STEPS = {"CartPole-v1": 500_000, "MountainCar-v0": 1_000_000}
A2C_ENVS = {"CartPole-v1": 8, "MountainCar-v0": 16}
A2C_NORMALIZED = {"MountainCar-v0"}
