"""An agent as one file: a zip of JSON and of raw little-endian columns. Nothing is pickled."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from service.errors import Invalid, TooLarge
from service.learning.checkpoint import Cells, Checkpoint, Episodes, States
from service.schemas.agents import Config

FORMAT = 1
UNPACKED_BYTES = 2 * 2**30

Entries = dict[str, bytes]


def pack(entries: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def unpack(data: bytes) -> Entries:
    with reading(), zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > UNPACKED_BYTES:
            raise TooLarge(f"the file unpacks to more than {UNPACKED_BYTES:,} bytes")
        return {
            name: archive.open(name).read(archive.getinfo(name).file_size)
            for name in archive.namelist()
        }


@contextmanager
def reading() -> Iterator[None]:
    """Turn whatever a damaged file makes go wrong into a refusal."""
    malformed = ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError
    unreadable = zipfile.BadZipFile, zlib.error, EOFError, MemoryError, OSError, RuntimeError
    try:
        yield
    except (*malformed, *unreadable) as error:
        detail = (
            "is not an agent's file, or is damaged; make one with GET /v1/agents/{name}/archive"
        )
        raise Invalid(detail, "body") from error


def entries_of(config: Config, checkpoint: Checkpoint) -> Entries:
    about = {"format": FORMAT, "config": config, "progress": checkpoint.progress}
    entries = {
        "agent.json": to_json(
            about | {"tried_only": checkpoint.tried_only, "parts": list(checkpoint.parts)}
        ),
        "states/label.json": to_json(checkpoint.states.label),
        "states/number": _bytes(checkpoint.states.number),
    }
    for group, columns in ("cells", checkpoint.cells), ("episodes", checkpoint.episodes):
        entries |= {f"{group}/{name}": _bytes(array) for name, array in columns._asdict().items()}
    return entries | {f"parts/{i}": data or b"" for i, data in enumerate(checkpoint.parts.values())}


def checkpoint_of(entries: Entries) -> tuple[Config, Checkpoint]:
    with reading():
        about = from_json(entries["agent.json"], allow_inf_nan=False)
        if about["format"] != FORMAT:
            raise Invalid("is from a newer qstead; upgrade this server", "body")
        numbers = np.frombuffer(entries["states/number"], "<i8")
        checkpoint = Checkpoint(
            about["progress"],
            bool(about["tried_only"]),
            States(numbers, from_json(entries["states/label.json"])),
            Cells(*_columns(entries, "cells", Cells())),
            Episodes(*_columns(entries, "episodes", Episodes())),
            {name: entries[f"parts/{i}"] for i, name in enumerate(about["parts"])},
        )
        return Config.model_validate(about["config"]), checkpoint


def _bytes(array: np.ndarray[Any, Any]) -> bytes:
    return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()


def _columns(entries: Entries, group: str, empty: Cells | Episodes) -> list[Any]:
    return [
        np.frombuffer(entries[f"{group}/{name}"], like.dtype.newbyteorder("<"))
        for name, like in empty._asdict().items()
    ]
