"""The journal of a Q-learning agent with 500 states and 6 actions, at two lengths."""

import io
import statistics
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.speed.headline import Figures
from benchmarks.speed.tools import ACTIONS, columns, poster, run_seconds, seconds
from tests.servers import Agent, Server, eventually

BATCH = 100_000
LEARNED = ["state", "action", "reward", "next_state", "terminated"]


def grow(server: Server, agent: Agent, transitions: int) -> None:
    """To so many, and wait for compaction."""
    for seed in range(agent.get()["updates"] // BATCH, transitions // BATCH):
        poster(agent, "/transitions", columns=columns(BATCH, seed=seed))()
    backlog = "SELECT journal_backlog FROM agents WHERE name = :name"
    eventually(lambda: server.sql(backlog, name=agent.name)[0][0] < 8)


def download(agent: Agent, format: str, file: io.BufferedIOBase) -> None:
    with agent.api.stream("GET", f"{agent.path}/experience", params={"format": format}) as reply:
        file.writelines(reply.raise_for_status().iter_raw())


def relearning_seconds(agent: Agent) -> float:
    run = agent.api.ended(f"/runs/{agent.post('/relearn')['id']}")
    assert run["status"] == "succeeded", run
    return run_seconds(run)


def journal(server: Server) -> Figures:
    """Relearning is timed from the request to the commit. Medians of three, but for exports."""
    agent = server.api.agent("q_learning", actions=ACTIONS, alpha=0.1, gamma=0.9)
    one_write = poster(agent, "/transitions", columns=columns(1))
    empty_write = seconds(one_write, 500)
    for size, name in (1_000_000, "a million"), (10_000_000, "ten million"):
        grow(server, agent, size)
        with tempfile.TemporaryDirectory() as folder:
            times = []
            for format in "csv", "parquet":
                with Path(folder, format).open("wb") as file:
                    times.append(seconds(lambda f=format, to=file: download(agent, f, to), 1))
            # Just the columns that learning needs, as numbers, which pandas reads fastest.
            plain = Path(folder, "plain.parquet")
            frame = pd.read_parquet(Path(folder, "parquet"), columns=LEARNED)
            frame.astype(dict.fromkeys(["state", "action", "next_state"], int)).to_parquet(plain)
            pandas = seconds(lambda path=plain: pd.read_parquet(path), 3)
        ours = statistics.median(relearning_seconds(agent) for _ in range(3))
        yield (
            f"Seconds to relearn {name} / pandas reading them from Parquet",
            f"{ours:.2f} / {pandas:.3f} = {ours / pandas:.1f}×",
        )
        yield f"Seconds to export {name} as CSV, as Parquet", f"{times[0]:.1f}, {times[1]:.1f}"
        yield (
            f"Seconds for the reward curve of {name}",
            f"{seconds(lambda: agent.get('/rewards'), 3):.2f}",
        )
        if size == 1_000_000:
            estimate = poster(agent, "/estimate", policy="logged")
            yield f"Seconds to estimate the logged policy on {name}", f"{seconds(estimate, 3):.2f}"
    yield (
        "One write at ten million / on a new journal",
        f"{seconds(one_write, 500) / empty_write:.2f}×",
    )
