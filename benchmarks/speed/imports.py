"""Importing and fitting a large log, beside pandas reading and sorting the same file.

The log has interleaved journeys of 10 events over 1,000 states and 4 actions, in random order.
"""

import re
import secrets
import statistics
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from benchmarks.speed.headline import Figures
from tests.servers import Server

ACTIONS = ["wait", "email", "call", "discount"]
COLUMNS = {"episode": "user_id", "order_by": "timestamp", "state": "page"}
BLOCK = 500_000


def write_log(path: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    order = random.permutation(rows)
    for at in range(0, rows, BLOCK):
        event = order[at : at + BLOCK]
        frame = {
            "user_id": np.char.add("u", (event // 10).astype(str)),
            "timestamp": np.datetime64("2026-03-01T00:00:00") + event,
            "page": np.char.add("page_", random.integers(1_000, size=len(event)).astype(str)),
            "action": random.choice(ACTIONS, len(event)),
            "reward": random.normal(size=len(event)).round(2),
        }
        pd.DataFrame(frame).to_csv(path, mode="a", header=at == 0, index=False)


def time_pandas(path: Path) -> float:
    began = time.perf_counter()
    pd.read_csv(path, parse_dates=["timestamp"]).sort_values(["user_id", "timestamp"])
    return time.perf_counter() - began


def new_agent(client: httpx.Client, **settings: object) -> str:
    name = f"bench-{secrets.token_hex(4)}"
    client.post("/v1/agents", json={"name": name, **settings}).raise_for_status()
    return f"/v1/agents/{name}"


def time_import(client: httpx.Client, path: Path) -> float:
    agent = new_agent(client, algorithm="q_learning", actions=ACTIONS, gamma=0.95)
    with path.open("rb") as file:
        began = time.perf_counter()
        client.post(f"{agent}/imports", params=COLUMNS, content=file).raise_for_status()
        seconds = time.perf_counter() - began
    client.delete(agent)
    return seconds


def peak_memory(server: Server) -> float:
    """In MB, since it started."""
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


def logs(server: Server) -> Figures:
    """Times are medians of three."""
    with (
        tempfile.TemporaryDirectory() as folder,
        httpx.Client(base_url=server.url, timeout=600) as client,
    ):
        write_log(path := Path(folder, "log.csv"), 1_000_000)
        pandas = statistics.median(time_pandas(path) for _ in range(3))
        ours = statistics.median(time_import(client, path) for _ in range(3))
        yield (
            "Seconds for a million rows / pandas",
            f"{ours:.2f} / {pandas:.2f} = {ours / pandas:.1f}×",
        )
        yield "The server's peak memory (MB)", f"{peak_memory(server):,.0f}"
        write_log(path := Path(folder, "tenfold.csv"), 10_000_000)
        tenfold = statistics.median(time_import(client, path) for _ in range(3))
        yield "Seconds for ten million rows / a million", f"{tenfold:.1f} = {tenfold / ours:.1f}×"
        yield "Its peak memory then (MB)", f"{peak_memory(server):,.0f}"
