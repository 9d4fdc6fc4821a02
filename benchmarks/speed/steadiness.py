"""What must not get worse with size, beside other work, or at rest."""

import random
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx
import psutil
import sqlalchemy as sa

from benchmarks.speed import imports
from benchmarks.speed.headline import Figures
from benchmarks.speed.tools import ACTIONS, columns, filled, poster, seconds, url_of, wrk
from service.storage.database import parse_url
from tests.servers import Process, Server, eventually, ok


def scale(server: Server) -> Figures:
    """One connection, so that a request's whole cost shows. States and agents are random."""
    api, engine = server.api, sa.create_engine(parse_url(server.database_url))
    query = sa.text("SELECT value FROM state_values WHERE agent = :agent AND state = :state")

    def costs(agent: str, states: int, agents: int = 1) -> list[float]:
        def by_sql() -> None:
            name = agent.replace("AGENT", str(random.randrange(agents)))
            connection.execute(query, {"agent": name, "state": str(random.randrange(states))}).one()

        with engine.connect() as connection:
            in_sql = seconds(by_sql, 3_000)
        load = partial(wrk, states=states, agents=agents, connections=1, seconds=4)
        url = f"{api.base_url}agents/{agent}"
        return [
            1 / load(f"{url}/transitions", "write").rate,
            1 / load(f"{url}/value", "read").rate,
            in_sql,
        ]

    def against_small(large: list[float]) -> str:
        return ", ".join(f"{ours / base:.2f}×" for ours, base in zip(large, small, strict=True))

    small = costs(filled(api, 10).name, 10)
    yield (
        "Write, read, SQL read on 10 states (µs)",
        ", ".join(f"{1e6 * cost:,.0f}" for cost in small),
    )
    yield (
        "The same on a million states",
        against_small(costs(filled(api, 1_000_000).name, 1_000_000)),
    )
    for i in range(10_000):
        filled(api, 10, f"one-of-many-{i}").value(0)
    yield "The same among 10,000 agents", against_small(costs("one-of-many-AGENT", 10, 10_000))
    engine.dispose()


def latency(server: Server) -> Figures:
    """The p99 of value reads on 32 connections."""
    api = server.api
    reads = partial(wrk, url_of(filled(api, 500), "/value"), "read", seconds=6)

    def beside(work: Callable[[], object]) -> str:
        def repeat() -> None:
            while not stop.is_set():
                work()

        stop = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            busy, p99 = pool.submit(repeat), reads().p99
            stop.set()
        busy.result()
        return f"{p99:.1f} = {p99 / idle:.1f}×"

    idle = reads().p99
    yield "Read p99, idle (ms)", f"{idle:.1f}"
    run = api.agent("fql", environment="CartPole-v1").post("/runs", episodes=10_000_000)
    yield "During a run", beside(partial(time.sleep, 0.1))
    ok(api.post(f"/runs/{run['id']}/cancel"))
    for size in 10_000, 100_000:
        batch = poster(
            api.agent("q_learning", actions=ACTIONS), "/transitions", columns=columns(size)
        )
        yield f"During batches of {size:,}", beside(batch)
    with tempfile.TemporaryDirectory() as folder:
        imports.write_log(log := Path(folder, "log.csv"), 1_000_000)
        with httpx.Client(base_url=server.url, timeout=600) as client:
            yield (
                "During imports of a million rows",
                beside(partial(imports.time_import, client, log)),
            )


def rest(server: Server) -> Figures:
    yield "Seconds until ready", f"{seconds(server.restart, 3):.1f}"
    time.sleep(8)
    main = psutil.Process(server.process.pid)
    processes = [main, *main.children()]
    for process in processes:
        process.cpu_percent()
    time.sleep(30)
    yield "Idle CPU: server, worker", ", ".join(f"{p.cpu_percent():.1f}%" for p in processes)
    yield (
        "Idle memory: server, worker (MB)",
        ", ".join(f"{p.memory_info().rss / 1e6:.0f}" for p in processes),
    )


def workers(server: Server) -> Figures:
    """The server's own worker is stopped, and then one and two others do the same experiment."""

    def experiment(name: str) -> None:
        body = {"name": name, "seeds": list(range(12)), "episodes": 400}
        variants = {"fql": {"algorithm": "fql", "environment": "CartPole-v1"}}
        ok(server.api.post("/experiments", json=body | {"variants": variants}))
        while ok(server.api.get("/experiments"))["items"][-1]["runs_done"] < 12:
            time.sleep(0.2)

    server.settings["no_worker"] = True
    server.restart()
    times = []
    with ExitStack() as stack:
        for name in "12":
            worker = stack.enter_context(Process("worker", server.database_url))
            eventually(lambda worker=worker: "is ready" in worker.log())
            times.append(seconds(partial(experiment, name), 1))
    yield (
        "Seconds for an experiment, one worker / two",
        f"{times[0]:.1f} / {times[1]:.1f} = {times[0] / times[1]:.2f}×",
    )
