"""Tuned defaults: for each environment, the settings that it gives to each algorithm.

`sarsa` and `expected_sarsa` share those of `q_learning`. They were tuned on seeds below 1000.
"""

from typing import Any, NamedTuple

Range = tuple[float, float, int]  # low, high, and the number of sets or bins


class Preset(NamedTuple):
    settings: dict[str, Any]
    episodes: int  # in a run that does not say


def _inputs(cut: str, ranges: dict[str, Range]) -> list[dict[str, Any]]:
    return [
        {"name": name, "low": low, "high": high, cut: n} for name, (low, high, n) in ranges.items()
    ]


def _per_visit(start: float, halves_after: float, end: float = 0) -> dict[str, Any]:
    return {"start": start, "end": end, "halves_after": halves_after, "per": "visit"}


def _labelled(
    episodes: int, halves_after: float, epsilon: float, gamma: float
) -> dict[str, Preset]:
    control = {"alpha": _per_visit(1, halves_after), "epsilon": epsilon, "gamma": gamma}
    prediction = {"alpha": _per_visit(1, 10), "gamma": gamma}
    return {"q_learning": Preset(control, episodes), "td0": Preset(prediction, 20_000)}


def _binned(episodes: int, **ranges: Range) -> dict[str, Preset]:
    shared = {"inputs": _inputs("bins", ranges), "alpha": _per_visit(0.3, 200), "gamma": 0.99}
    control = shared | {"epsilon": {"start": 0.5, "halves_after": 50}}
    return {"q_learning": Preset(control, episodes), "td0": Preset(shared, 500)}


def _fuzzy(episodes: int, ranges: dict[str, Range], **settings: Any) -> dict[str, Preset]:
    """A hopeful initial value does the exploring, unless `epsilon` is given."""
    return {"fql": Preset({"inputs": _inputs("sets", ranges), "epsilon": 0} | settings, episodes)}


_BINNED_CAR = _binned(3_000, position=(-1.2, 0.6, 20), velocity=(-0.07, 0.07, 20))
_LINKS = ("cos_1", "sin_1", "cos_2", "sin_2")

PRESETS: dict[str, dict[str, Preset]] = {
    "Commute-v0": _labelled(20_000, 10, epsilon=0, gamma=1),
    "RandomWalk-v0": _labelled(20_000, 10, epsilon=0, gamma=1),
    "WindyGridworld-v0": _labelled(1_000, 1_000, epsilon=0.1, gamma=1),
    "FrozenLake-v1": _labelled(200_000, 50, epsilon=0.3, gamma=0.99),
    "FrozenLake8x8-v1": _labelled(500_000, 50, epsilon=0.3, gamma=0.99),
    "CliffWalking-v1": _labelled(500, 1_000, epsilon=0.1, gamma=0.99),
    "Taxi-v4": _labelled(100_000, 1_000, epsilon=0.2, gamma=0.99),
    "Blackjack-v1": _labelled(100_000, 2, epsilon=0.2, gamma=1),
    "CartPole-v1": _fuzzy(
        63,
        {
            "position": (-1.8, 1.8, 4),
            "velocity": (-2.2, 2.2, 2),
            "angle": (-0.1, 0.1, 5),
            "angular_velocity": (-1.5, 1.5, 6),
        },
        alpha=_per_visit(0.15, 50, end=0.002),
        gamma=0.995,
        trace_decay=0.8,
        replay=24,
        initial_value=120,
    )
    | _binned(
        1_000,
        position=(-2.4, 2.4, 3),
        velocity=(-2, 2, 3),
        angle=(-0.21, 0.21, 8),
        angular_velocity=(-2, 2, 8),
    ),
    "MountainCar-v0": _fuzzy(
        116,
        {"position": (-1, 0.6, 17), "velocity": (-0.05, 0.05, 13)},
        alpha=_per_visit(0.2, 50, end=0.002),
        gamma=0.985,
        trace_decay=0.6,
        replay=128,
        initial_value=0,
    )
    | _BINNED_CAR,
    "Acrobot-v1": _fuzzy(
        100,
        dict.fromkeys(_LINKS, (-1.0, 1.0, 2))
        | {"cos_1": (-1, 1, 3), "velocity_1": (-5.5, 5.5, 8), "velocity_2": (-11, 11, 7)},
        alpha=_per_visit(0.12, 20, end=0.001),
        gamma=0.998,
        trace_decay=0.8,
        replay=32,
        initial_value=0,
    )
    | _binned(
        1_000,
        **dict.fromkeys(_LINKS, (-1.0, 1.0, 3)),
        velocity_1=(-5.5, 5.5, 6),
        velocity_2=(-11, 11, 6),
    ),
    "Pendulum-v1": _fuzzy(
        100,
        {"cos": (-1, 1, 7), "sin": (-1, 1, 7), "velocity": (-8, 8, 13)},
        inference="blend",
        alpha=_per_visit(0.5, 10),
        epsilon={"start": 0.3, "decay": 0.95},
        gamma=0.98,
        trace_decay=0.6,
        replay=16,
        initial_value=-60,
    ),
    "MountainCarContinuous-v0": _fuzzy(
        150,
        {"position": (-1.2, 0.6, 8), "velocity": (-0.07, 0.07, 8)},
        inference="blend",
        alpha=_per_visit(0.75, 300),
        epsilon={"start": 0.05, "decay": 0.985},
        gamma=0.996,
        trace_decay=0,
        replay=0,
        initial_value=70,
    )
    | _BINNED_CAR,
}
