"""Connections and transactions, set up alike for SQLite and Postgres."""

import logging
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import sqlalchemy as sa

from service.errors import Invalid, Unavailable

log = logging.getLogger(__name__)

LOCK_WAIT_SECONDS = 15
CATALOG_LOCK, MIGRATION_LOCK = 0x7173_7465_6164_01, 0x7173_7465_6164_02

_SQLITE_SETUP = (
    f"PRAGMA busy_timeout = {LOCK_WAIT_SECONDS * 1000}",
    "PRAGMA synchronous = FULL",  # A commit must outlive a power cut.
    "PRAGMA foreign_keys = ON",
    "PRAGMA cache_size = -16384",  # KiB
    "PRAGMA journal_size_limit = 67108864",  # Shrink the log again after a long reader.
)
_POSTGRES_SETUP = (
    f"SET lock_timeout = '{LOCK_WAIT_SECONDS}s'",
    # Every query here has its index, but a plan made while a table was tiny would scan it.
    "SET enable_seqscan = off",
    "SET jit = off",
)


_POSTGRES_OPTIONS = {
    "client_encoding": "utf8",
    "connect_timeout": 5,
    "keepalives_idle": 20,  # With the next, this notices a host that has vanished.
    "tcp_user_timeout": 30_000,
}
_UNAVAILABLE = (
    "the database is busy, full or out of reach; "
    "try again, with the same Idempotency-Key if this is a write"
)


def parse_url(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unreadable")
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise Invalid("must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME", "database URL")


class Database:
    """Connections commit each statement by itself, unless `read` or `write` has begun more."""

    def __init__(self, url: str, patience: int = 60) -> None:
        """Postgres ends a transaction that is silent for `patience` seconds, freeing its locks."""
        self._setup = *_POSTGRES_SETUP, f"SET idle_in_transaction_session_timeout = '{patience}s'"
        self.url = parse_url(url)
        self.is_sqlite = self.url.drivername == "sqlite"
        self.engine = sa.create_engine(
            self.url,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            pool_size=6,
            max_overflow=10,
            pool_timeout=LOCK_WAIT_SECONDS,
            pool_use_lifo=True,
            connect_args={} if self.is_sqlite else _POSTGRES_OPTIONS,
        )
        sa.event.listen(self.engine, "connect", self._set_up)
        self._turn = threading.Lock()

    def _set_up(self, connection: Any, _record: object) -> None:
        for statement in _SQLITE_SETUP if self.is_sqlite else self._setup:
            connection.execute(statement)

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            passing = sa.exc.OperationalError | sa.exc.InterfaceError | sa.exc.TimeoutError
            if not (isinstance(error, passing) or error.connection_invalidated):
                raise
            cause = getattr(error, "orig", error)
            log.warning("The database is unavailable: %s", cause)
            raise Unavailable(_UNAVAILABLE) from cause

    def ping(self) -> None:
        with self.connect() as connection:
            connection.exec_driver_sql("SELECT 1 FROM agents LIMIT 1").all()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sa.Connection]:
        with self.connect() as connection:
            connection.exec_driver_sql(begin)
            yield connection
            connection.commit()

    def read(self) -> AbstractContextManager[sa.Connection]:
        """A transaction that sees one state of the database throughout."""
        repeatable = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        return self._transaction("BEGIN" if self.is_sqlite else repeatable)

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that is committed when the block ends. Lock an agent before changing it."""
        with ExitStack() as stack:
            if self.is_sqlite:  # It has one writer, and makes the others poll. Threads can queue.
                if not self._turn.acquire(timeout=LOCK_WAIT_SECONDS):
                    raise Unavailable(_UNAVAILABLE)
                stack.callback(self._turn.release)
            begin = "BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN ISOLATION LEVEL READ COMMITTED"
            yield stack.enter_context(self._transaction(begin))


def is_sqlite(connection: sa.Connection) -> bool:
    return connection.dialect.name == "sqlite"


def lock_catalog(connection: sa.Connection) -> None:
    """Take turns with other writes that make or delete agents."""
    if not is_sqlite(connection):
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(CATALOG_LOCK)))
