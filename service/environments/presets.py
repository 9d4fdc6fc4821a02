"""Tuned defaults: for each environment, the settings that it gives to each algorithm.

`sarsa` and `expected_sarsa` share those of `q_learning`.
"""

from typing import Any, NamedTuple


class Preset(NamedTuple):
    settings: dict[str, Any]
    episodes: int  # in a run that does not say


def _inputs(cut: str, **inputs: tuple[float, float, int]) -> list[dict[str, Any]]:
    return [
        {"name": name, "low": low, "high": high, cut: count}
        for name, (low, high, count) in inputs.items()
    ]


def _per_visit(halves_after: float, start: float = 1) -> dict[str, Any]:
    return {"start": start, "halves_after": halves_after, "per": "visit"}


def _finite(episodes: int, gamma: float = 0.99, epsilon: float = 0.2) -> dict[str, Preset]:
    control = {"alpha": _per_visit(50), "epsilon": epsilon, "gamma": gamma}
    prediction = {"alpha": _per_visit(10), "gamma": gamma}
    return {"q_learning": Preset(control, episodes), "td0": Preset(prediction, 10_000)}


def _binned(episodes: int, **inputs: tuple[float, float, int]) -> dict[str, Preset]:
    shared = {"inputs": _inputs("bins", **inputs), "alpha": _per_visit(200, 0.3), "gamma": 0.99}
    epsilon = {"start": 0.5, "end": 0.01, "halves_after": 50}
    return {
        "q_learning": Preset(shared | {"epsilon": epsilon}, episodes),
        "td0": Preset(shared, 500),
    }


PRESETS: dict[str, dict[str, Preset]] = {
    "Commute-v0": _finite(10_000, gamma=1),
    "RandomWalk-v0": _finite(10_000, gamma=1),
    "WindyGridworld-v0": _finite(2_000, gamma=1, epsilon=0.1),
    "FrozenLake-v1": _finite(100_000),
    "FrozenLake8x8-v1": _finite(200_000),
    "CliffWalking-v1": _finite(2_000),
    "Taxi-v4": _finite(30_000),
    "Blackjack-v1": _finite(100_000, gamma=1),
    "CartPole-v1": {
        **_binned(
            1_000,
            position=(-2.4, 2.4, 3),
            velocity=(-2, 2, 3),
            angle=(-0.21, 0.21, 8),
            angular_velocity=(-2, 2, 8),
        ),
        "fql": Preset(
            {
                "inputs": _inputs(
                    "sets",
                    position=(-2.4, 2.4, 5),
                    velocity=(-2, 2, 3),
                    angle=(-0.21, 0.21, 5),
                    angular_velocity=(-3, 3, 5),
                ),
                "alpha": {"start": 0.5, "decay": 0.98},
                "epsilon": {"start": 0.3, "decay": 0.9},
                "gamma": 0.995,
                "trace_decay": 0.7,
                "replay": 0,
                "initial_value": 200,
            },
            63,
        ),
    },
    "MountainCar-v0": {
        **_binned(3_000, position=(-1.2, 0.6, 20), velocity=(-0.07, 0.07, 20)),
        "fql": Preset(
            {
                "inputs": _inputs("sets", position=(-1.2, 0.6, 17), velocity=(-0.07, 0.07, 17)),
                "alpha": 0.5,
                "epsilon": 0,
                "gamma": 0.99,
                "replay": 32,
                "initial_value": 0,
            },
            116,
        ),
    },
}
