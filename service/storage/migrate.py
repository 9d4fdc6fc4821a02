"""Bringing a database up to this version's schema."""

import time
from collections.abc import Callable
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from service.errors import Conflict
from service.storage.database import LOCK_WAIT_SECONDS, MIGRATION_LOCK, Database

VIEWS = (
    "state_values",
    "action_values",
    "best_actions",
    "fuzzy_rules",
    "fuzzy_sets",
    "episode_returns",
    "hourly_rewards",
    "decision_counts",
)
READER_ROLE = "qstead_reader"

# The wheel carries the migrations beside this file; a checkout has them at its root.
_PACKAGED = Path(__file__).with_name("migrations")
_SCRIPTS = _PACKAGED if _PACKAGED.exists() else Path(__file__).parents[2] / "alembic"


def migrate(database: Database, also: Callable[[], None]) -> None:
    """Migrate, then call `also`. Processes that start together take turns."""
    config = Config()
    config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
    scripts = ScriptDirectory.from_config(config)
    with database.connect() as holder:
        current = MigrationContext.configure(holder).get_current_revision()
        if current and current not in {script.revision for script in scripts.walk_revisions()}:
            detail = f"the database is from a newer qstead (schema {current}); upgrade qstead"
            raise Conflict(detail)
        _wait_for_turn(database, holder)
        try:
            if current != scripts.get_current_head():
                with database.write() as connection:
                    config.attributes["connection"] = connection
                    command.upgrade(config, "head")
            also()
            if not database.is_sqlite:
                _grant_views(holder)
        finally:
            holder.invalidate()  # Closing the connection releases its lock.


def _wait_for_turn(database: Database, holder: sa.Connection) -> None:
    """Polls, since a statement that waited would hold up another's CREATE INDEX CONCURRENTLY."""
    if not database.is_sqlite:
        while not holder.scalar(sa.select(sa.func.pg_try_advisory_lock(MIGRATION_LOCK))):
            time.sleep(0.1)
        return
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:  # With a write-ahead log, readers and the writer never wait for each other.
            holder.exec_driver_sql("PRAGMA journal_mode = WAL").all()
            return
        except sa.exc.OperationalError:  # This pragma does not wait for a lock by itself.
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def _grant_views(connection: sa.Connection) -> None:
    if connection.scalar(sa.select(sa.func.to_regrole(READER_ROLE))):
        connection.exec_driver_sql(f"GRANT SELECT ON {', '.join(VIEWS)} TO {READER_ROLE}")
