"""Real qstead processes, and a terse client for them."""

import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import httpx
import sqlalchemy as sa

from service.storage.database import parse_url
from tests.postgres import free_port

QSTEAD = [sys.executable, "-m", "service.cli"]
PATIENCE = 240  # seconds; the first start compiles the learner


def eventually(probe, seconds=PATIENCE):
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.03)
    return value


def environment(**settings):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("QSTEAD_")}
    return clean | {f"QSTEAD_{name.upper()}": str(value) for name, value in settings.items()}


class Process:
    """`qstead COMMAND`, with settings as keywords: `api_key="x"` sets QSTEAD_API_KEY."""

    def __init__(self, command, database_url, program=QSTEAD, **settings):
        self.command, self.database_url = [*program, command], database_url
        self.settings = settings | {"database_url": database_url}
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.launch()

    def launch(self):
        self.process = subprocess.Popen(
            self.command, env=environment(**self.settings), stderr=self._log, start_new_session=True
        )

    def log(self):
        self._log.seek(0)
        return self._log.read()

    def send(self, number):
        """Signal it and its children."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self):
        self.send(signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._log.close()


class Server(Process):
    def __init__(self, database_url, **settings):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        super().__init__("serve", database_url, port=port, **settings)
        self.api = Api(self.url, settings.get("api_key"))

    def wait(self):
        def ready():
            assert self.process.poll() is None, self.log()
            with suppress(httpx.TransportError):
                return self.api.get(f"{self.url}/readyz").is_success

        eventually(ready)
        return self

    def restart(self):
        """With `kill -9`."""
        self.kill()
        self.launch()
        self.wait()

    def sql(self, query, **parameters):
        engine = sa.create_engine(parse_url(self.database_url), poolclass=sa.NullPool)
        with engine.begin() as connection:
            result = connection.execute(sa.text(query), parameters)
            return [tuple(row) for row in result] if result.returns_rows else None

    def __enter__(self):
        try:
            return self.wait()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.api.close()
        super().__exit__()


def ok(response):
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json() if response.content else None


class Api(httpx.Client):
    """Paths are under /v1."""

    def __init__(self, url, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # Past its limit httpx closes idle connections, at times one that a thread has just taken.
        limits = httpx.Limits(max_keepalive_connections=100)
        super().__init__(
            base_url=f"{url}/v1", headers=headers, timeout=PATIENCE, trust_env=False, limits=limits
        )

    def agent(self, algorithm, name=None, **settings):
        name = name or f"a{secrets.token_hex(5)}"
        ok(self.post("/agents", json={"name": name, "algorithm": algorithm, **settings}))
        return Agent(self, name)

    def items(self, path, **params):
        """Every page."""
        page = ok(self.get(path, params=params))
        while page["next"]:
            following = ok(self.get(path, params=params | {"cursor": page["next"]}))
            page = following | {"items": page["items"] + following["items"]}
        return page["items"]

    def ended(self, path):
        """A run or an experiment, once it is over."""

        def probe():
            found = ok(self.get(path))
            return found["status"] not in ("queued", "running") and found

        return eventually(probe, 3_600)


class Agent:
    def __init__(self, api, name):
        self.api, self.name, self.path = api, name, f"/agents/{name}"

    def get(self, route="", **params):
        return ok(self.api.get(self.path + route, params=params))

    def send(self, route, key=None, **body):
        """The response, whatever its status."""
        headers = {"Idempotency-Key": key} if key else {}
        return self.api.post(self.path + route, json=body, headers=headers)

    def post(self, route, **body):
        return ok(self.send(route, **body))

    def patch(self, **body):
        return ok(self.api.patch(self.path, json=body))

    def learn(self, *transitions):
        return self.post("/transitions", transitions=transitions)

    def value(self, state):
        return self.post("/query", states=[state])["results"][0]

    def rows(self):
        """The whole table, with its visits."""
        return self.api.items(f"{self.path}/states", limit=10_000)

    def episodes(self):
        return self.api.items(f"{self.path}/episodes", limit=10_000)

    def run(self, **body):
        run = self.api.ended(f"/runs/{self.post('/runs', **body)['id']}")
        assert run["status"] == "succeeded", run
        return run
