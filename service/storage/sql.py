"""Plain SQL for the hot paths, where building a SQLAlchemy statement costs more than running it."""

from functools import cache
from typing import Any

import numpy as np
import sqlalchemy as sa
from pydantic_core import to_json

from service.storage import postgres_arrays
from service.storage.database import is_sqlite
from service.storage.postgres_arrays import ColumnValues

Result = sa.CursorResult[*tuple[Any, ...]]
Row = sa.Row[*tuple[Any, ...]]

_SQLITE_ROWS, _POSTGRES_ROWS = 512, 100_000  # in one statement


def run(connection: sa.Connection, sql: str, *parameters: Any) -> Result:
    """Run SQL with `?` for a value, and `IN (?)` for a list of numbers or of strings."""
    sqlite = is_sqlite(connection)
    values = [_list(value, sqlite) if isinstance(value, list) else value for value in parameters]
    return connection.exec_driver_sql(_in_dialect(sql, sqlite), tuple(values))


@cache
def _in_dialect(sql: str, sqlite: bool) -> str:
    if sqlite:  # Its writer holds the whole database, so there are no rows to lock.
        return sql.replace("IN (?)", "IN (SELECT value FROM json_each(?))").replace(
            "FOR UPDATE", ""
        )
    return sql.replace("IN (?)", "= ANY(?)").replace("?", "%s")


def _list(values: list[Any], sqlite: bool) -> Any:
    if sqlite:
        return to_json(values).decode()
    return postgres_arrays.of(values, type(values[0])) if values else "{}"


def insert(
    connection: sa.Connection, table: sa.Table, agent_id: int, **columns: ColumnValues
) -> None:
    """Write new rows for one agent, given as columns."""
    _write(connection, table, agent_id, columns, "")


def upsert(
    connection: sa.Connection, table: sa.Table, agent_id: int, **columns: ColumnValues
) -> None:
    """As `insert`, but a row with the same key gets these columns."""
    _write(connection, table, agent_id, columns, _overwriting(table, *columns))


@cache
def _overwriting(table: sa.Table, *columns: str) -> str:
    key = table.primary_key.columns.keys()
    changes = ", ".join(f"{name} = excluded.{name}" for name in columns if name not in key)
    return f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {changes}"


def _write(
    connection: sa.Connection,
    table: sa.Table,
    agent_id: int,
    columns: dict[str, ColumnValues],
    then: str,
) -> None:
    into = f"INSERT INTO {table.name} (agent_id, {', '.join(columns)})"
    count, done, width = len(next(iter(columns.values()))), 0, 1 + len(columns)
    while done < count:
        if is_sqlite(connection):  # Sizes are powers of two, so that few statements need preparing.
            size = min(_SQLITE_ROWS, 1 << (count - done).bit_length() - 1)
            values: list[Any] = [agent_id] * (size * width)
            for i, column in enumerate(columns.values(), 1):
                part = column[done : done + size]
                values[i::width] = part.tolist() if isinstance(part, np.ndarray) else part
            rows = ",".join([f"(?{',?' * len(columns)})"] * size)
            connection.exec_driver_sql(f"{into} VALUES {rows} {then}", tuple(values))
        else:
            size = _POSTGRES_ROWS
            packed = [
                postgres_arrays.of(column[done : done + size], table.c[name].type.python_type)
                for name, column in columns.items()
            ]
            sql = f"{into} SELECT ?, * FROM unnest({', '.join('?' * len(packed))}) {then}"
            run(connection, sql, agent_id, *packed)
        done += size


def columns_of(result: Result) -> list[tuple[Any, ...]]:
    width = len(result.keys())
    return list(zip(*result.all(), strict=True)) or [()] * width
