"""`python -m tests.upgrades.in_use VERSION CHECKOUT` writes a released version's fixtures.

CHECKOUT is a folder with that version's source, as from `git worktree add CHECKOUT COMMIT`. Its
server lives through story.py on each kind of database, and once more from archives.
"""

import io
import json
import lzma
import sys
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

from tests.postgres import Throwaway
from tests.servers import QSTEAD, Server, ok
from tests.upgrades.databases import dump
from tests.upgrades.in_use import story

version, checkout = sys.argv[1], Path(sys.argv[2]).resolve()


def released(url):
    program = ["env", "-C", checkout, f"PYTHONPATH={checkout}", *QSTEAD]
    return Server(url, program=program, no_worker=True)


def write(name, data):
    Path(__file__).with_name(f"{version}.{name}.xz").write_bytes(lzma.compress(data))


def record(kind, server, read):
    reached = story.after_the_upgrade(server.api)
    write(f"{kind}.json", json.dumps({"read": read, "reached": reached}).encode())


def record_database(kind, url):
    """Gives its agents' archives."""
    with released(url) as server:
        story.before_the_upgrade(server.api)
        names = [agent["name"] for agent in server.api.items("/agents")]
        archives = {name: server.api.get(f"/agents/{name}/archive").content for name in names}
    write(f"{kind}.database", dump(url))
    with released(url) as server:
        record(kind, server, story.readings(server))
    return archives


def record_archives(archives, url):
    bundle = io.BytesIO()
    with released(url) as server, zipfile.ZipFile(bundle, "w") as files:
        for name, data in archives.items():
            files.writestr(name, data)
            ok(server.api.put(f"/agents/{name}/archive", content=data))
        read = story.readings(server)
        for name in archives:
            del read[name]["created_at"]  # It is the time of loading.
        record("archives", server, read)
    write("archives.zip", bundle.getvalue())


with closing(Throwaway()) as postgres, tempfile.TemporaryDirectory() as folder:
    record_database("postgres", postgres.new_database())
    archives = record_database("sqlite", f"sqlite:///{folder}/agents.db")
    record_archives(archives, f"sqlite:///{folder}/loaded.db")
