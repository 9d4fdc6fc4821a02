"""Sutton and Barto's figure 6.5, drawn from the example experiment."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.study.comparison import IMAGES
from benchmarks.study.trials import table
from examples.maximization_bias import EPISODES, share_going_left
from service.client import Client
from tests.servers import Api

RUNS = 1_000
LABELS = {"q_learning": "Q-learning", "double_q": "Double Q-learning"}
SHOWN_EPISODES = (1, 10, 25, 50, 100, 200, 300)


def maximization_bias(api: Api, seeds: range) -> None:
    with Client(str(api.base_url).removesuffix("/v1/"), api_key="") as client:
        shares = share_going_left(client, range(seeds.start, seeds.start + RUNS))
    rows: list[list[object]] = [
        [f"`{algorithm}`", *(f"{curve[episode - 1]:.0%}" for episode in SHOWN_EPISODES)]
        for algorithm, curve in shares.items()
    ]
    table("Maximization bias", ["Runs that go left in episode", *map(str, SHOWN_EPISODES)], rows)
    draw(shares)


def draw(shares: dict[str, list[float]]) -> None:
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    for algorithm, curve in shares.items():
        axes.plot(range(1, EPISODES + 1), 100 * np.array(curve), label=LABELS[algorithm])
    axes.axhline(5, color="gray", linestyle=":", label="Optimal at ε = 0.1")
    axes.set(
        title=f"MaximizationBias-v0, {RUNS:,} runs",
        xlabel="Episode",
        ylabel="Runs that go left from A (%)",
        xlim=(0, EPISODES),
        ylim=(0, 100),
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(IMAGES / "MaximizationBias-v0.png", dpi=110)
