"""Importing and fitting a large log, beside pandas reading and sorting the same file.

    python benchmarks/imports.py http://127.0.0.1:8000

The log has interleaved journeys of 10 events over 1,000 states and 4 actions, in random order.
Start a fresh server, since its peak memory is reported.
"""

import json
import re
import secrets
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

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


def watch(client: httpx.Client, stop: threading.Event) -> dict[str, float]:
    """How another agent's reads and writes fare meanwhile, and the server's memory."""
    agent = new_agent(client, algorithm="td0")
    batch = {"transitions": [{"state": "a", "reward": 1, "terminated": True}]}
    reads, writes, memory = [], [], [0.0]
    while not stop.wait(0.02):
        reads.append(client.get(f"{agent}/value?state=a").raise_for_status().elapsed)
        writes.append(client.post(f"{agent}/transitions", json=batch).raise_for_status().elapsed)
        metrics = client.get("/metrics").text
        memory += map(float, re.findall(r"^process_resident_memory_bytes (\S+)", metrics, re.M))
    client.delete(agent)
    figures = {"peak_server_mb": max(memory) / 1e6}
    for kind, times in ("read", reads), ("write", writes):
        milliseconds = [elapsed.total_seconds() * 1000 for elapsed in times]
        figures[f"{kind}_median_ms"] = statistics.median(milliseconds)
        figures[f"{kind}_worst_ms"] = max(milliseconds)
    return figures


def measure(url: str, rows: int = 1_000_000, tenfold: bool = True) -> dict[str, float]:
    """Times are medians of three; ten times the rows are imported once."""
    with tempfile.TemporaryDirectory() as folder, httpx.Client(base_url=url, timeout=600) as client:
        write_log(path := Path(folder, "log.csv"), rows)
        pandas = statistics.median(time_pandas(path) for _ in range(3))
        seconds = statistics.median(time_import(client, path) for _ in range(3))
        figures = {
            "rows": rows,
            "pandas_seconds": pandas,
            "import_seconds": seconds,
            "times_pandas": seconds / pandas,
        }
        with ThreadPoolExecutor(1) as pool:
            watched = pool.submit(watch, client, stop := threading.Event())
            try:
                time_import(client, path)
            finally:
                stop.set()
        figures |= watched.result()
        if tenfold:
            write_log(path := Path(folder, "tenfold.csv"), 10 * rows)
            figures["tenfold_seconds"] = time_import(client, path)
            figures["tenfold_ratio"] = figures["tenfold_seconds"] / seconds
    return {name: round(figure, 2) for name, figure in figures.items()}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1]), indent=2))
