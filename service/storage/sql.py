"""Plain SQL for the hot paths, where building a SQLAlchemy statement costs more than running it."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import sqlalchemy as sa
from pydantic_core import to_json

from service.storage.database import is_sqlite

Result = sa.CursorResult[*tuple[Any, ...]]
Row = sa.Row[*tuple[Any, ...]]
Column = Sequence[Any] | np.ndarray[Any, Any]

_SQLITE_ROWS = 512  # in one statement
_POSTGRES_ROWS = 100_000
_POSTGRES_TYPES = {int: "int8", float: "float8", bool: "bool", str: "text", bytes: "bytea"}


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
    """A list as one parameter. psycopg adapts lists item by item; JSON is written at once."""
    if sqlite:
        return to_json(values).decode()
    if set(map(type, values)) <= {int, float, bool}:
        return f"{{{to_json(values).decode()[1:-1]}}}"
    return values


def upsert(connection: sa.Connection, table: sa.Table, agent_id: int, **columns: Column) -> None:
    """Write rows for one agent, given as columns. A row with the same key is overwritten."""
    lists = [c.tolist() if isinstance(c, np.ndarray) else list(c) for c in columns.values()]
    names, count, done = tuple(columns), len(lists[0]), 0
    while done < count:
        if is_sqlite(connection) or count == 1:
            # Sizes are powers of two, so that few statements need preparing.
            size = min(_SQLITE_ROWS, 1 << (count - done).bit_length() - 1)
            values: list[Any] = [agent_id] * (size * (len(lists) + 1))
            for i, column in enumerate(lists, 1):
                values[i :: len(lists) + 1] = column[done : done + size]
            sql = _in_dialect(_upsert_sql(table, names, size), is_sqlite(connection))
            connection.exec_driver_sql(sql, tuple(values))
        else:
            size = _POSTGRES_ROWS
            arrays = [column[done : done + size] for column in lists]
            run(connection, _upsert_sql(table, names, None), agent_id, *arrays)
        done += size


@cache
def _upsert_sql(table: sa.Table, names: tuple[str, ...], rows: int | None) -> str:
    """With so many rows of VALUES or, given None, with a Postgres array for each column."""
    if rows:
        source = "VALUES " + ",".join([f"(?{',?' * len(names)})"] * rows)
    else:
        kinds = (_POSTGRES_TYPES[table.c[name].type.python_type] for name in names)
        arrays = ", ".join(f"?::{kind}[]" for kind in kinds)
        source = f"SELECT ?, * FROM unnest({arrays})"
    key = table.primary_key.columns.keys()
    changes = ", ".join(f"{name} = excluded.{name}" for name in names if name not in key)
    return (
        f"INSERT INTO {table.name} (agent_id, {', '.join(names)}) {source} "
        f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {changes}"
    )


def columns_of(result: Result) -> list[tuple[Any, ...]]:
    width = len(result.keys())
    return list(zip(*result.all(), strict=True)) or [()] * width
