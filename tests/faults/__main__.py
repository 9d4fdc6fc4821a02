"""The long form. The full disk is a small tmpfs, so that part needs root."""

import argparse
import os
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil

from tests.faults.cluster import under_load
from tests.postgres import Throwaway


@contextmanager
def database(kind, folder):
    """Its URL, and the Postgres if there is one."""
    if kind == "sqlite":
        yield f"sqlite:///{folder}/faults.db", None
    else:
        with closing(Throwaway(folder)) as postgres:
            yield postgres.new_database(), postgres


def faults(kind, folder, arguments):
    with database(kind, folder) as (url, postgres), under_load(url, arguments.seed) as cluster:
        for i in range(arguments.kills):
            cluster.kill()
            cluster.hang_up()
            if i % 10 == 0:
                cluster.terminate()
            if i % 20 == 0 and postgres:
                cluster.restart_postgres(postgres)
            if i % 50 == 0 and not postgres:
                cluster.hold_the_file(writing=False)
                cluster.hold_the_file(writing=True)
        cluster.pause_a_worker()
        cluster.lose_a_worker()
    return cluster.counts


def disk(kind, folder, arguments):
    if os.geteuid():
        return "skipped, for want of root"
    with ExitStack() as stack:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", folder], check=True)
        stack.callback(subprocess.run, ["umount", folder], check=True)
        url, postgres = stack.enter_context(database(kind, folder))
        with under_load(url, arguments.seed) as cluster:
            for _ in range(3):
                cluster.fill_the_disk(folder)
                if postgres:  # It may have shut down, if its own log could not grow.
                    with suppress(subprocess.CalledProcessError):
                        postgres.start()
    return cluster.counts


def soak(kind, folder, arguments):
    """Prints each minute's memory and rows. Keys and decisions are kept for 20 s, not a day."""
    rows = "SELECT (SELECT count(*) FROM receipts), (SELECT count(*) FROM decisions)"
    with (
        database(kind, folder) as (url, _),
        under_load(url, arguments.seed, retention=20) as cluster,
    ):
        processes = [psutil.Process(one.process.pid) for one in cluster.servers + cluster.workers]
        for minute in range(1, arguments.minutes + 1):
            time.sleep(60)
            megabytes = [process.memory_info().rss // 10**6 for process in processes]
            print(
                f"  {minute}: MB {megabytes}; keys, decisions {cluster.servers[0].sql(rows)[0]}",
                flush=True,
            )
    return cluster.counts


def main():
    parts = {part.__name__: part for part in (faults, disk, soak)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(parts)}")
    parser.add_argument("--only", choices=["sqlite", "postgres"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--minutes", type=int, default=10)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        for kind in [arguments.only] if arguments.only else ["sqlite", "postgres"]:
            with tempfile.TemporaryDirectory() as folder:
                Path(folder).chmod(0o755)
                print(name, kind, parts[name](kind, Path(folder), arguments), flush=True)


if __name__ == "__main__":
    main()
