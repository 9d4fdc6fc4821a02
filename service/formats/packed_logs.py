"""A log as it is stored. Its episode ids are kept apart, since they say whether it is needed."""

import io
import json

import numpy as np

from service.formats import archive
from service.learning.log import Log, Steps


def pack_episodes(log: Log) -> bytes:
    return archive.pack({"episodes": json.dumps(log.episodes).encode()})


def unpack_episodes(data: bytes) -> list[str]:
    return list(json.loads(archive.unpack(data)["episodes"]))


def pack(log: Log) -> tuple[bytes, bytes]:
    """Its episode ids, and the rest."""
    entries = {"labels": json.dumps(log.labels).encode()}
    for name, column in log.steps._asdict().items():
        np.save(buffer := io.BytesIO(), column, allow_pickle=False)
        entries[name] = buffer.getvalue()
    return pack_episodes(log), archive.pack(entries)


def unpack_log(episodes: list[str], data: bytes) -> Log:
    entries = archive.unpack(data)
    columns = (np.load(io.BytesIO(entries.pop(name)), allow_pickle=False) for name in Steps._fields)
    return Log(json.loads(entries["labels"]), episodes, Steps._make(columns))
