"""Two servers and two workers on one database, and the things that can befall them."""

import random
import signal
import socket
import sqlite3
import time
from contextlib import ExitStack, closing, contextmanager, suppress

import sqlalchemy as sa

from tests.faults.checker import check
from tests.faults.traffic import Traffic
from tests.servers import Process, Server, eventually


class Cluster:
    def __init__(self, servers, workers, traffic, seed):
        self.servers, self.workers, self.traffic = servers, workers, traffic
        self.rng, self.counts = random.Random(seed), {}

    def breathe(self):
        """Until clients have been answered again, and a random moment longer."""
        before = self.traffic.latest.total()
        eventually(lambda: self.traffic.latest.total() > before + 10)
        time.sleep(self.rng.uniform(0, 0.5))

    def kill(self):
        self._end(self.rng.choice(self.servers + self.workers), signal.SIGKILL, "kill -9s")

    def kill_a_server(self):
        self._end(self.rng.choice(self.servers), signal.SIGKILL, "kill -9s")

    def terminate(self):
        victim = self.rng.choice(self.servers + self.workers)
        assert self._end(victim, signal.SIGTERM, "SIGTERMs") == 0

    def _end(self, victim, number, what):
        self.breathe()
        victim.send(number)
        status, starts = victim.process.wait(), victim.log().count("is ready")
        self.traffic.count(what)
        victim.launch()
        if isinstance(victim, Server):
            victim.wait()
        else:
            eventually(lambda: victim.log().count("is ready") > starts)
        return status

    def _freeze_the_busy_worker(self):
        """Stop each worker in turn, until one is caught with a run, which the other takes over."""
        while True:
            self.breathe()
            self.workers.reverse()
            victim, other = self.workers
            takeovers, runs = other.log().count("Taking over"), self.traffic.counts["runs"]
            victim.send(signal.SIGSTOP)
            deadline = time.monotonic() + 25  # On SQLite, it may be caught holding the file.
            while time.monotonic() < deadline and self.traffic.counts["runs"] < runs + 2:
                time.sleep(0.1)
            if other.log().count("Taking over") > takeovers:
                return victim
            victim.send(signal.SIGCONT)

    def pause_a_worker(self):
        self._freeze_the_busy_worker().send(signal.SIGCONT)
        self.traffic.count("workers woken after a takeover")

    def lose_a_worker(self):
        self._freeze_the_busy_worker().kill()
        self.traffic.count("workers lost for good")

    def hang_up(self):
        """A request that is cut off in mid-body. If it were learned, the checker would see."""
        body = b'{"transitions": [{"state": "s1", "action": 0, "reward": 1, "terminated": true}]} '
        head = "POST /v1/agents/plain/transitions HTTP/1.1\r\nHost: localhost\r\n"
        request = f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body
        address = "127.0.0.1", self.rng.choice(self.servers).settings["port"]
        with socket.create_connection(address) as client:
            client.sendall(request[: -self.rng.choice([1, self.rng.randrange(1, len(request))])])
        self.traffic.count("hang-ups")

    def restart_postgres(self, postgres):
        self.breathe()
        with self._outage("Postgres restarts"):
            postgres.stop(self.rng.choice(["fast", "immediate"]))
        postgres.start()

    def fill_the_disk(self, folder):
        """`folder` must be a small file system of its own."""
        self.breathe()
        ballast = folder / "ballast"
        with self._outage("full disks"), suppress(OSError), ballast.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(2**16))
        ballast.unlink()

    @contextmanager
    def _outage(self, what):
        """What the block began lasts until clients have had some 503s."""
        before = self.traffic.counts["503s"]
        yield
        eventually(lambda: self.traffic.counts["503s"] > before + 3)
        self.traffic.count(what)

    def hold_the_file(self, writing):
        """Another program on the SQLite file. A reader must not stop our writes."""
        path = sa.make_url(self.servers[0].database_url).database
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            before = other.execute("SELECT sum(visits) FROM state_values").fetchall()
            if writing:
                with self._outage("other writers"):
                    pass
            else:
                self.breathe()
                self.traffic.count("long readers")
            assert other.execute("SELECT sum(visits) FROM state_values").fetchall() == before


@contextmanager
def under_load(url, seed, **settings):
    """All four processes start at once on an empty database. Afterwards the checker runs."""
    with ExitStack() as stack:
        servers = [stack.push(Server(url, no_worker=True, **settings)) for _ in range(2)]
        workers = [stack.push(Process("worker", url)) for _ in range(2)]
        traffic = Traffic([server.wait().url for server in servers], seed)
        eventually(lambda: all("is ready" in worker.log() for worker in workers))
        cluster = Cluster(servers, workers, traffic, seed)
        with traffic:
            yield cluster
            cluster.breathe()
        cluster.counts = check(servers[0].api, traffic)
        assert not any("A request failed" in server.log() for server in servers)
