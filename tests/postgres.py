"""A Postgres to test on: the one at QSTEAD_TEST_POSTGRES_URL, or a throwaway."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import sqlalchemy as sa


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def binaries():
    """The folder that holds initdb, or None."""
    found = [
        shutil.which("initdb"),
        *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))[::-1],
    ]
    return next((Path(path).resolve().parent for path in found if path), None)


class Postgres:
    def __init__(self, url):
        self.url = sa.make_url(url).set(drivername="postgresql")
        self._made = []

    def execute(self, statement):
        with psycopg.connect(self.url.render_as_string(False), autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self):
        self._made.append(name := f"qstead_{secrets.token_hex(6)}")
        self.execute(f"CREATE DATABASE {name}")
        return self.url.set(database=name).render_as_string(False)

    def close(self):
        for name in self._made:
            self.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Throwaway(Postgres):
    """With Postgres's own default settings, so every commit is durable."""

    def __init__(self, parent=None):
        self.port, self.folder = (
            free_port(),
            Path(tempfile.mkdtemp(prefix="qstead-postgres-", dir=parent)),
        )
        super().__init__(f"postgresql://postgres@127.0.0.1:{self.port}/postgres")
        self._user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root.
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run(
            "initdb", "--no-sync", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale"
        )
        self.start()

    def _run(self, program, *arguments):
        command = [binaries() / program, "-D", self.folder, *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, capture_output=True)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -N 200"
        self._run("pg_ctl", "start", "-w", "-o", options, "-l", self.folder / "log")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "-w", "-m", mode)

    def close(self):
        self.stop("immediate")
        shutil.rmtree(self.folder)


@contextmanager
def any_postgres():
    """Gives None if there is none to be had."""
    url = os.environ.get("QSTEAD_TEST_POSTGRES_URL")
    postgres = Postgres(url) if url else Throwaway() if binaries() else None
    try:
        yield postgres
    finally:
        if postgres:
            postgres.close()
