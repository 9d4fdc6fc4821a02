"""A request's lists as arrays. The work is done in pieces, between which readers get their turn."""

import itertools
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from service.errors import Invalid
from service.learning.jit import Floats, Ints
from service.schemas.labels import label

PIECE = 4_096


def _pieces(values: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (values[i : i + PIECE] for i in range(0, len(values), PIECE))


def labels(values: Sequence[Any], field: str) -> tuple[list[str], Ints]:
    """The distinct labels of a column as they were met, and each value's position among them.

    `field` names a value in errors, with `{}` where its index goes.
    """
    distinct: dict[Any, int] = defaultdict(itertools.count().__next__)
    each = itertools.chain.from_iterable(_pieces(values))
    try:  # Values that are equal have equal labels.
        codes = np.fromiter(map(distinct.__getitem__, each), np.int64, len(values))
    except TypeError:
        return labels([label(value, field.format(i)) for i, value in enumerate(values)], field)
    texts: dict[str, int] = {}
    positions = []
    for value in distinct:
        try:
            text = str(value) if type(value) is int and abs(value) < 2**63 else label(value)
        except Invalid:
            text = label(value, field.format(values.index(value)))
        positions.append(texts.setdefault(text, len(texts)))
    return list(texts), codes if len(texts) == len(distinct) else np.take(positions, codes)


def numbers(values: Sequence[float]) -> Floats:
    return _joined(struct.pack(f"{len(piece)}d", *piece) for piece in _pieces(values))


def vectors(values: Sequence[Any], size: int) -> Floats | None:
    """None unless each value is a list of so many finite numbers."""
    pack = struct.Struct(f"{size}d").pack
    try:
        flat = _joined(b"".join(itertools.starmap(pack, piece)) for piece in _pieces(values))
    except (struct.error, TypeError, OverflowError):
        return None
    return flat.reshape(-1, size) if np.isfinite(flat).all() else None


def _joined(parts: Iterable[bytes]) -> Floats:
    return np.frombuffer(bytearray().join(parts))
