"""A whole database as bytes, and back."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from tests.postgres import Postgres, binaries


def dump(url):
    """The SQLite file itself, or plain SQL for Postgres."""
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.execute("PRAGMA journal_mode = DELETE")
            return connection.serialize()
    command = [binaries() / "pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
    lines = subprocess.check_output(command).splitlines(keepends=True)
    return b"".join(line for line in lines if not line.startswith(b"\\"))


def restore(url, dumped):
    """Into an empty database."""
    if url.startswith("sqlite"):
        Path(url.removeprefix("sqlite:///")).write_bytes(dumped)
    else:
        Postgres(url).execute(dumped)
