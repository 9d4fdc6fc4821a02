"""Clients that retry until they are answered, and write down every answer."""

import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.samples import SQUARE, wander
from tests.servers import PATIENCE, ok

# Order matters to each of these, so an update that is lost, doubled or moved shows in the table.
LEARNERS = {
    "plain": {"algorithm": "q_learning", "actions": [0, 1, 2]},
    "traced": {"algorithm": "sarsa", "actions": [0, 1, 2], "trace_decay": 0.8},
    "fuzzy": {"algorithm": "fql", "actions": [0, 1, 2], "inputs": SQUARE},
}
RUNNER = {"algorithm": "sarsa", "environment": "Blackjack-v1", "trace_decay": 0.5}
RUN_EPISODES = 5_000


class Traffic:
    def __init__(self, urls, seed, clients=4):
        self.urls, self.seed, self.clients = urls, seed, clients
        self.batches = defaultdict(list)  # for each agent: (version, transitions)
        self.outcomes = defaultdict(list)  # (the decision's number, its transition)
        self.relearnings = Counter()
        self.reads = defaultdict(list)  # (the version acknowledged before it began, reply)
        self.latest, self.counts = Counter(), Counter()
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._http = httpx.Client(timeout=30, trust_env=False)

    def __enter__(self):
        rng = random.Random(self.seed)
        for name, design in (LEARNERS | {"runner": RUNNER}).items():
            self.send(rng, "/agents", design | {"name": name})
        self._pool = ThreadPoolExecutor(self.clients + 2)
        jobs = [self._learn] * self.clients + [self._run, self._relearn]
        self._jobs = [self._pool.submit(job, random.Random(rng.random())) for job in jobs]
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._pool.shutdown()
        self._http.close()
        for job in self._jobs:
            job.result()

    def count(self, what):
        with self._lock:
            self.counts[what] += 1

    def send(self, rng, path, body, writes=True, method="POST"):
        """Any replica may get any try."""
        headers = {"Idempotency-Key": f"{rng.getrandbits(96):x}"} if writes else {}
        deadline, choose = time.monotonic() + PATIENCE, random.Random(rng.random()).choice
        while time.monotonic() < deadline:
            try:
                url = f"{choose(self.urls)}/v1{path}"
                response = self._http.request(method, url, json=body, headers=headers)
            except httpx.TransportError as error:
                refused = isinstance(error, httpx.ConnectError)
                self.count("connections refused" if refused else "requests cut off")
            else:
                if response.status_code != 503:
                    return ok(response)
                assert response.headers["Retry-After"]
                self.count("503s")
            time.sleep(0.05)
        raise AssertionError(f"{path} was never answered")

    def _learn(self, rng):
        while not self._stop.wait(0.005):
            name = rng.choice(list(LEARNERS))
            path, floor = f"/agents/{name}", self.latest[name]
            steps = wander(rng.randint(1, 5), rng.random(), vectors="inputs" in LEARNERS[name])
            reply = self.send(rng, f"{path}/query", {"states": [steps[0]["state"]]}, writes=False)
            self.reads[name].append((floor, reply["results"][0]))
            if rng.random() < 0.5:
                reply = self.send(rng, f"{path}/transitions", {"transitions": steps})
                self.batches[name].append((reply["version"], steps))
            else:
                reply = self._decide_and_report(rng, name, steps[0])
            with self._lock:
                self.latest[name] = max(self.latest[name], reply["version"])

    def _decide_and_report(self, rng, name, step):
        """Clients share their episodes, so some outcomes overtake others and have to wait."""
        outcome = dict(step)
        asked = {field: outcome.pop(field) for field in ("state", "episode")}
        decision = self.send(rng, f"/agents/{name}/decisions", asked)
        del outcome["action"]
        route = f"/agents/{name}/decisions/{decision['id']}/outcome"
        reply = self.send(rng, route, outcome)
        if rng.random() < 0.2:  # Told twice, by another process with another key.
            assert self.send(rng, route, outcome)["applied"] == 0
        number = int(decision["id"].partition("-")[0])
        self.outcomes[name].append((number, step | {"action": decision["action"]}))
        return reply

    def _run(self, rng):
        while not self._stop.is_set():
            self._follow(rng, self.send(rng, "/agents/runner/runs", {"episodes": RUN_EPISODES}))
            self.count("runs")

    def _relearn(self, rng):
        """In place and with nothing left out, so it must change no value."""
        while not self._stop.wait(1):
            name = rng.choice(list(LEARNERS))
            run = self._follow(rng, self.send(rng, f"/agents/{name}/relearn", {}))
            self.send(rng, f"/agents/{name}/snapshots/{run['snapshot']}", None, method="DELETE")
            self.relearnings[name] += 1

    def _follow(self, rng, run):
        deadline = time.monotonic() + PATIENCE
        while run["status"] in ("queued", "running"):
            assert time.monotonic() < deadline, f"a run is stuck: {run}"
            time.sleep(0.2)
            run = self.send(rng, f"/runs/{run['id']}", None, writes=False, method="GET")
        assert run["status"] == "succeeded", run
        return run
