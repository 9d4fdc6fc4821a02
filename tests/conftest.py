import os
import secrets
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from tests.postgres import any_postgres
from tests.servers import Server

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def missing(what):
    """Skip a test for want of a real part. In CI, fail instead."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


@pytest.fixture(scope="session")
def postgres():
    with any_postgres() as found:
        if not found:
            missing("Postgres was skipped: install it, or set QSTEAD_TEST_POSTGRES_URL")
        yield found


@pytest.fixture(
    scope="session", params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)]
)
def database_kind(request):
    return request.param


@pytest.fixture(scope="session")
def new_database(request, database_kind, tmp_path_factory):
    """Gives the URL of an empty database. A test that uses it runs on both kinds."""
    if database_kind == "postgres":
        return request.getfixturevalue("postgres").new_database
    folder = tmp_path_factory.mktemp("sqlite")
    return lambda: f"sqlite:///{folder}/{secrets.token_hex(4)}.db"


@pytest.fixture(scope="session")
def shared_servers():
    """By kind of database. pytest would restart `server` whenever the kind changed."""
    servers = {}
    yield servers
    with ExitStack() as running:
        for server in servers.values():
            running.push(server)
        for server in servers.values():
            assert "A request failed" not in server.log()


@pytest.fixture(scope="session")
def server(shared_servers, database_kind, new_database):
    """Shared by the tests, which keep apart by their agents' names."""
    if database_kind not in shared_servers:
        shared_servers[database_kind] = Server(new_database())
    return shared_servers[database_kind].wait()


@pytest.fixture(scope="session")
def api(server):
    return server.api


@pytest.fixture(scope="session")
def keyed_server(tmp_path_factory):
    """For the tests of clients, to which the kind of database makes no difference."""
    database = tmp_path_factory.mktemp("keyed") / "qstead.db"
    with Server(f"sqlite:///{database}", api_key=secrets.token_hex(16)) as running:
        yield running
