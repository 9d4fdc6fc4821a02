"""Checking an uploaded agent. Nothing in it is trusted, since the compiled code checks no index."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from service.agents import defaults, lifecycle
from service.agents.lifecycle import Draft
from service.formats import archive, packed_logs
from service.learning.checkpoint import Checkpoint
from service.learning.features import LABELS
from service.learning.mdp import Mdp
from service.runtime.agent import EPISODE_PART, POLICY_PART, Agent
from service.runtime.store import Store
from service.schemas import limits
from service.schemas.agents import AgentChange, AgentOptions, Config
from service.schemas.labels import label
from service.spec.agent_spec import AgentSpec
from service.storage.imports import StoredImport


def require(condition: object) -> None:
    if not np.all(condition):  # type: ignore[call-overload]
        raise ValueError("the archive contradicts itself")


def draft(store: Store, entries: archive.Entries, of: Config | None = None) -> Draft:
    """A snapshot must have the fixed settings `of` its agent."""
    config, checkpoint = archive.checkpoint_of(entries)
    with archive.reading():
        design = AgentOptions.model_validate_json(config.model_dump_json())
        environment = store.catalog.open(design.environment) if design.environment else None
        spec = AgentSpec(defaults.resolve(design, environment))
        if of:
            fixed = set(AgentOptions.model_fields) - set(AgentChange.model_fields)
            require(of.model_dump(include=fixed) == spec.config.model_dump(include=fixed))
        _check_checkpoint(spec, checkpoint, lifecycle.first_states(environment))
        if environment and environment.finite:
            _check_position(environment.finite.mdp, checkpoint.progress)
        if copied := checkpoint.parts.get(POLICY_PART):
            source = draft(store, archive.unpack(copied)).spec
            lifecycle.check_guides(source, spec)
    return Draft(spec, checkpoint)


def _check_checkpoint(spec: AgentSpec, checkpoint: Checkpoint, first_states: list[str]) -> None:
    space, states, cells, episodes = (
        spec.space,
        checkpoint.states,
        checkpoint.cells,
        checkpoint.episodes,
    )
    rows = checkpoint.progress["states"] if space.kind == LABELS else space.rows
    require(type(rows) is int and 0 <= rows * spec.columns <= limits.CELLS)
    require(np.diff(states.number, prepend=-1) > 0)
    if space.kind == LABELS:
        require(np.array_equal(states.number, np.arange(rows)) and len(set(states.label)) == rows)
        require(list(map(label, states.label)) == states.label)
        require(states.label[: len(first_states)] == first_states)
    else:
        require(space.labels(states.number) == states.label)
    for columns in cells, episodes:
        require(np.isfinite(np.array(columns, np.float64)))
    require(np.isin(cells.state, states.number) & (cells.visits >= 0))
    require((cells.action >= 0) & (cells.action < spec.columns))
    require(np.diff(cells.state * spec.columns + cells.action) > 0)
    require(np.array_equal(episodes.episode, np.arange(1, checkpoint.progress["played"] + 1)))
    require((episodes.steps >= 0) & (episodes.steps <= limits.EPISODE_STEPS))
    names = [name.removeprefix("trace/client/") for name in checkpoint.parts]
    require(list(map(label, names)) == names)
    taken = np.frombuffer(checkpoint.parts.get(EPISODE_PART) or b"")
    require(
        np.isfinite(taken)
        & (len(spec.amounts) > 0 or np.isin(taken, range(len(spec.actions.labels))))
    )
    # With every refinement on, so that parts which the settings leave unused are checked too.
    thorough = AgentSpec(spec.config.model_copy(update={"replay": 1, "trace_decay": 1.0}))
    learner = Agent(thorough, checkpoint).learner
    require(learner.is_sound(rows))
    checkpoint.progress |= learner.progress()


def _check_position(mdp: Mdp, progress: dict[str, Any]) -> None:
    """An episode under way must stand where it can go on."""
    require(progress["position"] < len(mdp.allowed))
    allowed, promised = mdp.allowed[progress["position"]], progress["promised_action"]
    if progress["steps"]:
        require(allowed.any() if promised < 0 else allowed[promised])
    else:
        require(promised < 0)


def check_import(spec: AgentSpec, one: StoredImport) -> None:
    episodes = packed_logs.unpack_episodes(one.episodes)
    require(set(map(type, episodes)) <= {str})
    if one.record.method == "replay":
        return
    labels, _, steps = packed_logs.unpack_log(episodes, one.steps)
    require(list(map(label, labels)) == labels and len(set(labels)) == len(labels))
    space, count = spec.space, len(steps.reward)

    def check(column: NDArray[Any], kind: type, low: float, high: float, *width: int) -> None:
        require(np.issubdtype(column.dtype, kind) and column.shape == (count, *width))
        require((column >= low) & (column <= high))

    largest = sys.float_info.max
    for states in steps.state, steps.next_state:
        if space.kind == LABELS:
            check(states, np.signedinteger, 0, len(labels) - 1)
        else:
            require(not labels)
            check(states, np.float64, -largest, largest, space.size)
    for actions in steps.action, steps.next_action:
        check(actions, np.int16, 0, spec.columns - 1)
    for flags in steps.terminated, steps.truncated:
        check(flags, np.bool_, 0, 1)
    check(steps.episode, np.int32, -1, len(episodes) - 1)
    check(steps.reward, np.float64, -largest, largest)
