"""`python -m tests.upgrades VERSION` writes that version's fixtures."""

import json
import lzma
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.postgres import Throwaway, binaries
from tests.servers import Server
from tests.upgrades.contents import contents, populate


def dump(url):
    """The SQLite file itself, or plain SQL for Postgres."""
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.execute("PRAGMA journal_mode = DELETE")
            return connection.serialize()
    command = [binaries() / "pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
    lines = subprocess.check_output(command).splitlines(keepends=True)
    return b"".join(line for line in lines if not line.startswith(b"\\"))


with closing(Throwaway()) as postgres, tempfile.TemporaryDirectory() as folder:
    for kind, url in ("sqlite", f"sqlite:///{folder}/q.db"), ("postgres", postgres.new_database()):
        with Server(url, no_worker=True) as server:  # So the experiment's run stays queued.
            populate(server.api)
            read = json.dumps(contents(server)).encode()
        for suffix, data in ("json", read), ("database", dump(url)):
            Path(__file__).with_name(f"{sys.argv[1]}.{kind}.{suffix}.xz").write_bytes(
                lzma.compress(data)
            )
