"""Columns as Postgres arrays, in its binary format. psycopg would adapt them item by item."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import psycopg
from psycopg.adapt import Dumper

ColumnValues = Sequence[Any] | np.ndarray[Any, Any]

_LENGTH = struct.Struct(">i").pack
_HEADER = struct.Struct(">iiIii").pack  # dimensions, has nulls, item type, length, first index


def _parameter(name: str) -> tuple[type[bytes], int]:
    """A class that psycopg sends, byte for byte, as an array of this type; and the type's id."""
    info = psycopg.postgres.types[name]

    class Packed(bytes):
        pass

    class Verbatim(Dumper):
        format, oid = psycopg.pq.Format.BINARY, info.array_oid

        def dump(self, obj: Packed) -> bytes:
            return obj

    psycopg.adapters.register_dumper(Packed, Verbatim)
    return Packed, info.oid


_PARAMETERS = {
    int: _parameter("int8"),
    float: _parameter("float8"),
    str: _parameter("text"),
    bytes: _parameter("bytea"),
}
_NUMBERS = {int: np.dtype(">i4, >i8"), float: np.dtype(">i4, >f8")}


def of(values: ColumnValues, kind: type) -> bytes:
    """One parameter. Each item is its length and then its bytes; none is null."""
    if kind in _NUMBERS:
        items = np.empty(len(values), _NUMBERS[kind])
        items["f0"], items["f1"] = 8, values
        data = items.tobytes()
    else:
        encoded = map(str.encode, values) if kind is str else values
        data = b"".join([_LENGTH(len(item)) + item for item in encoded])
    packed, item_type = _PARAMETERS[kind]
    return packed(_HEADER(1, 0, item_type, len(values), 1) + data)
