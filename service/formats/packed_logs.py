"""A log as it is stored. Its episode ids are kept apart, since they say whether it is needed."""

import io
import json

import numpy as np

from service.formats import archive
from service.learning.transitions import REQUIRED, Transitions


def pack_episodes(log: Transitions) -> bytes:
    return archive.pack({"episodes": json.dumps(log.episode_ids).encode()})


def unpack_episodes(data: bytes) -> list[str]:
    return list(json.loads(archive.unpack(data)["episodes"]))


def pack(log: Transitions) -> tuple[bytes, bytes]:
    """Its episode ids, and the rest."""
    entries = {"labels": json.dumps(log.labels).encode()}
    for name, column in log.columns().items():
        np.save(buffer := io.BytesIO(), column, allow_pickle=False)
        entries[name] = buffer.getvalue()
    return pack_episodes(log), archive.pack(entries)


def unpack_log(episodes: list[str], data: bytes) -> Transitions:
    entries = archive.unpack(data)
    columns = {name: np.load(io.BytesIO(entries.pop(name))) for name in (*REQUIRED, "episode")}
    return Transitions(**columns, labels=json.loads(entries["labels"]), episode_ids=episodes)
