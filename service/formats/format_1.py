"""Reading what version 0.1 stored: format 1 of archives and snapshots, and schema revision 0002.

It kept a transition as a line of floats, and traces and the replay memory as bare blocks of them.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from service.formats.provenance import Fit, Provenance
from service.learning import masks
from service.learning.checkpoint import Cells, Checkpoint, Episodes, States
from service.learning.jit import Arrays, Floats
from service.learning.masks import Masks
from service.learning.replay import NONE
from service.learning.replay_memory import ReplayMemory
from service.learning.reward_scale import LARGEST
from service.learning.state import COUNTERS
from service.learning.td_errors import BUCKETS
from service.learning.transition_arrays import NO_ACTION
from service.spec.agent_spec import AgentSpec

_RENAMED = {
    "guesses": "warm_up_left",
    "merges": "bucket_doublings",
    "steps": "episode_steps",
    "total_reward": "episode_return",
    "position": "episode_state",
    "rewards": "reward_range",
    "errors": "td_errors",
}
# The first columns of a line. Then come the state, the next state, the mask and the picks.
_ACTION, _REWARD, _TERMINATED, _TRUNCATED, _NEXT_ACTION, _PREVIOUS, _STATE = range(7)
_BLOCK = 16


def archived_checkpoint(
    spec: AgentSpec, about: Mapping[str, Any], entries: Mapping[str, bytes]
) -> Checkpoint:
    def column(name: str, kind: str) -> Any:
        return np.frombuffer(entries[name], kind)

    parts = {name: entries[f"parts/{i}"] for i, name in enumerate(about["parts"])}
    checkpoint = upgraded(spec, about["progress"], parts)
    checkpoint.tried_only = bool(about["tried_only"])
    checkpoint.states = States(
        column("states/number", "<i8"), json.loads(entries["states/label.json"])
    )
    checkpoint.cells = Cells(
        column("cells/state", "<i8"),
        column("cells/action", "<i8"),
        column("cells/value", "<f8"),
        column("cells/visits", "<f8"),
    )
    checkpoint.episodes = Episodes(
        column("episodes/episode", "<i8"),
        column("episodes/total_reward", "<f8"),
        column("episodes/steps", "<i8"),
    )
    return checkpoint


def upgraded(
    spec: AgentSpec, progress: Mapping[str, Any], parts: Mapping[str, bytes]
) -> Checkpoint:
    """The counters, open episodes, arrays and attachments."""
    counters = spec.learner.blank_counters()
    counters |= {_RENAMED.get(name, name): value for name, value in progress.items()}
    fit = Fit.model_validate_json(parts["fit"]) if "fit" in parts else None
    counters["journalled"] = fit.transitions if fit else 0  # Nothing else was kept.
    if fit:
        counters["ceiling"] = LARGEST
        _leave_out_unmeasured(counters, fit.transitions)
    elif all(low > high for low, high in counters["reward_range"]):  # A loaded table, or none.
        _leave_out_unmeasured(counters, counters["updates"])

    checkpoint, memory = Checkpoint(counters), _memory(spec, counters, parts)
    checkpoint.arrays = memory.take_blocks()
    for name, data in parts.items():
        kind, _, key = name.partition("/")
        if kind == "episode":
            checkpoint.arrays[name] = {"actions": np.frombuffer(data)}
        elif kind == "trace":
            if episode := _open_episode(spec, np.frombuffer(data), memory):
                checkpoint.open_episodes[key] = episode
        elif kind == "policy":
            checkpoint.attachments[name] = data
    replayed = [name.removeprefix("replayed/") for name in parts if name.startswith("replayed/")]
    Provenance(fit=fit, replayed=replayed).attach_to(checkpoint)
    counters["open_episodes"] = len(checkpoint.open_episodes)
    return checkpoint


def _leave_out_unmeasured(counters: dict[str, Any], unmeasured: int) -> None:
    """The history of |δ| began with a zero for each transition of a fitted or loaded table."""
    if unmeasured >= counters["updates"]:
        counters |= {"unmeasured": counters["updates"], "bucket_doublings": 0}
        return
    size = 1 << counters["bucket_doublings"]
    skipped, zeros = divmod(unmeasured, size)
    means = counters["td_errors"][skipped:]
    filled = min(size, counters["updates"] - skipped * size)
    means[0] = min(means[0] * filled / (filled - zeros), LARGEST)
    counters |= {"unmeasured": skipped * size, "td_errors": (means + [0] * BUCKETS)[:BUCKETS]}


def _mask_words(spec: AgentSpec) -> int:
    return (spec.columns + 31) // 32


def _masks(spec: AgentSpec, words: Floats) -> Masks:
    """Each float held the bits of 32 forbidden actions."""
    allowed = masks.unpack(np.ascontiguousarray(words, "<u4").view(np.uint8), spec.columns)
    forbidden = masks.pack(allowed)
    forbidden[allowed.all(axis=1)] = 0
    return forbidden


def _memory(spec: AgentSpec, counters: dict[str, Any], parts: Mapping[str, bytes]) -> ReplayMemory:
    if "memory/0" not in parts:  # The copy of a policy has the counter, but not the memory.
        counters["remembered"] = 0
    size = counters["memory_size"] if counters["remembered"] else 0
    record = np.zeros(1, COUNTERS)
    memory = ReplayMemory(spec.learner, size, record)
    if not size:
        return memory

    next_state = _STATE + spec.space.features.size
    mask = next_state + spec.space.features.size
    picks = mask + _mask_words(spec)
    ring = np.zeros((size, picks + spec.learner.picks))
    for slot in range(0, min(counters["remembered"], size), _BLOCK):
        ring[slot : slot + _BLOCK] = np.frombuffer(parts[f"memory/{slot}"]).reshape(_BLOCK, -1)
    if not np.isfinite(ring).all():
        raise ValueError("the replay memory is damaged")

    record["remembered"] = counters["remembered"]
    numbers = np.arange(memory.oldest, memory.remembered)
    lines = ring[numbers % size]
    previous, has_picks = lines[:, _PREVIOUS].astype(np.int64), lines[:, _ACTION] < 0
    columns = {
        "state": lines[:, _STATE:next_state],
        "action": np.maximum(lines[:, _ACTION], 0),
        "reward": lines[:, _REWARD],
        "next_state": lines[:, next_state:mask],
        "next_action": lines[:, _NEXT_ACTION],
        "next_forbidden": _masks(spec, lines[:, mask:picks]),
        "terminated": lines[:, _TERMINATED],
        "truncated": lines[:, _TRUNCATED],
        "picks": np.where(has_picks[:, None], lines[:, picks:], NO_ACTION),
        "previous": np.where((previous >= 0) & (previous < numbers), previous, NONE),
    }
    memory.put(numbers, columns)
    return memory


def _open_episode(spec: AgentSpec, packed: Floats, memory: ReplayMemory) -> Arrays | None:
    """`packed` is its age, its last transition's number, its state, mask, cells and their trace."""
    mask = 2 + spec.space.features.size
    cells = mask + _mask_words(spec)
    weights = (cells + len(packed)) // 2
    episode = {"updated": packed[:1].astype(np.int64), "at": packed[2:mask]}
    if spec.config.replay:
        last = int(packed[1])
        return (
            {**episode, **memory.tail(last)} if memory.oldest <= last < memory.remembered else None
        )
    rows, actions = np.divmod(packed[cells:weights].astype(np.int64), spec.columns)
    return episode | {
        "forbidden": _masks(spec, packed[None, mask:cells])[0],
        "rows": rows.astype(np.uint32),
        "actions": actions.astype(np.int16),
        "weights": packed[weights:],
    }
