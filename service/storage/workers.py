"""Workers' heartbeats. They are on the database's clock, so hosts need not agree on the time."""

import sqlalchemy as sa

from service.storage.database import is_sqlite
from service.storage.sql import run


def beat(connection: sa.Connection, worker: str, patience: float) -> set[str]:
    """Say that this worker lives, forget those silent for `patience` seconds, and give the rest."""
    sqlite = is_sqlite(connection)
    now = "(julianday() - 2440587.5) * 86400" if sqlite else "extract(epoch FROM now())"
    sql = f"""INSERT INTO workers (id, seen_at) VALUES (?, {now})
        ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at"""
    run(connection, sql, worker)
    run(connection, f"DELETE FROM workers WHERE seen_at < {now} - ?", patience)
    return set(run(connection, "SELECT id FROM workers").scalars())


def leave(connection: sa.Connection, worker: str) -> None:
    run(connection, "DELETE FROM workers WHERE id = ?", worker)
