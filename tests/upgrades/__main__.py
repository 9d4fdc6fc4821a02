"""`python -m tests.upgrades VERSION` writes that version's fixtures."""

import json
import lzma
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.postgres import Throwaway
from tests.servers import Server
from tests.upgrades.contents import contents, populate
from tests.upgrades.databases import dump

with closing(Throwaway()) as postgres, tempfile.TemporaryDirectory() as folder:
    for kind, url in ("sqlite", f"sqlite:///{folder}/q.db"), ("postgres", postgres.new_database()):
        with Server(url, no_worker=True) as server:  # So the experiment's run stays queued.
            populate(server.api)
            read = json.dumps(contents(server)).encode()
        for suffix, data in ("json", read), ("database", dump(url)):
            Path(__file__).with_name(f"{sys.argv[1]}.{kind}.{suffix}.xz").write_bytes(
                lzma.compress(data)
            )
