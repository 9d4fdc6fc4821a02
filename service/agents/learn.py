"""Learning from clients' transitions."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from service.errors import Invalid
from service.learning.core import (
    ACTION,
    NEXT_ACTION,
    REWARD,
    SAMPLED,
    STATE,
    TERMINATED,
    TRUNCATED,
)
from service.learning.features import LABELS
from service.learning.jit import Floats, Ints
from service.learning.learner import Diverged
from service.runtime.agent import Agent
from service.runtime.idempotency import IdempotencyKey
from service.runtime.store import Store
from service.runtime.writer import LockedAgent, Write
from service.schemas import limits
from service.schemas.labels import label
from service.schemas.learning import Batch
from service.spec.agent_spec import AgentSpec
from service.spec.columns import labels, numbers

Columns = Mapping[str, Any]


class Experience(NamedTuple):
    """Checked transitions. Where states are labels, `lines` hold positions in `texts`."""

    lines: Floats
    texts: list[str]
    episodes: list[tuple[str, int]]  # stretches: an episode, and how many of its lines follow


async def learn(store: Store, name: str, batch: Batch, key: IdempotencyKey | None) -> bytes:
    columns, field = _columns(batch)

    def write(locked: LockedAgent) -> object:
        experience = encode(locked.agent.spec, columns, field)
        errors = apply(locked, experience, field.format(name="reward"))
        mean = float(np.abs(errors / max(len(errors), 1)).sum())
        return {"applied": len(errors), "version": locked.version, "mean_abs_td_error": mean}

    return await store.writer.submit(Write(name, write, key))


def _columns(batch: Batch) -> tuple[Columns, str]:
    """The batch as columns, and how errors name a field of it."""
    if batch.columns is not None and batch.transitions is None:
        columns: Columns = batch.columns
        for name, column in columns.items():
            if len(column) != (count := len(columns["state"])):
                detail = f"has {len(column):,} values, and `state` has {count:,}"
                raise Invalid(detail, f"columns.{name}")
        return columns, "columns.{name}[{{}}]"
    if batch.columns is None and batch.transitions is not None:
        rows: list[Any] = batch.transitions
        names = {"state", "reward"}.union(*rows)
        return {name: [row.get(name) for row in rows] for name in names}, "transitions[{{}}].{name}"
    raise Invalid("send either `transitions` or `columns`", "body")


def encode(spec: AgentSpec, columns: Columns, field: str) -> Experience:
    """`field` names a value in errors: it takes the column's `name`, and then the index."""
    count, layout = len(columns["state"]), spec.layout
    check_work(spec, count, "body")
    absent = [None] * count
    lines = np.zeros((count, layout.picks))
    lines[:, REWARD] = numbers(columns["reward"])
    ended = list(itertools.compress(range(count), columns.get("terminated", ())))
    for i in ended:
        lines[i, TERMINATED] = 1
    for i in itertools.compress(range(count), columns.get("truncated", ())):
        lines[i, TRUNCATED] = 1

    def continued(name: str, instead: list[Any]) -> list[Any]:
        """A column about the next state, which a transition that terminated has no need of."""
        values = list(columns.get(name, absent))
        for i in ended:
            values[i] = instead[i]
        if name != "next_allowed_actions" and None in values:
            where = field.format(name=name).format(values.index(None))
            raise Invalid("is needed unless `terminated` is true", where)
        return values

    if not spec.predicts:
        actions = columns.get("action", absent)
        lines[:, ACTION] = spec.actions.find_all(actions, field.format(name="action"))
        if spec.method.target == SAMPLED:
            following = continued("next_action", actions)
            lines[:, NEXT_ACTION] = spec.actions.find_all(
                following, field.format(name="next_action")
            )
        else:  # It goes unused, but must be an action all the same.
            for i, action in enumerate(columns.get("next_action", ())):
                if action is not None:
                    spec.actions.find(action, field.format(name="next_action").format(i))
        if "next_allowed_actions" in columns:
            where = field.format(name="next_allowed_actions")
            for i, allowed in enumerate(continued("next_allowed_actions", absent)):
                if allowed is not None:
                    lines[i, layout.forbidden :] = spec.mask(allowed, where.format(i))

    states, given = columns["state"], columns.get("next_state", absent)
    here, there = field.format(name="state"), field.format(name="next_state")
    if None in states:
        label(None, here.format(states.index(None)))
    following = continued("next_state", states)
    for i in ended:  # It goes unused, but must be a state all the same.
        if given[i] is not None:
            check_state(spec, given[i], there.format(i))
    texts: list[str] = []
    if spec.space.kind == LABELS:
        texts, positions = _labels_in_turn(states, following, here, there)
        lines[:, STATE : STATE + 2] = positions.reshape(count, 2)
    else:
        lines[:, STATE : layout.next_state] = spec.space.points(states, here)
        lines[:, layout.next_state : layout.forbidden] = spec.space.points(following, there)
    return Experience(lines, texts, _episodes(spec, columns, field.format(name="episode")))


def check_state(spec: AgentSpec, state: object, field: str) -> None:
    if spec.space.kind == LABELS:
        label(state, field)
    else:
        spec.space.points([state], field)


def check_work(spec: AgentSpec, transitions: int, field: str) -> None:
    each = (1 + spec.method.replay) * spec.space.firing * spec.columns
    if transitions * each > limits.WORK:
        detail = f"this agent learns at most {limits.WORK // each:,} transitions at a time"
        raise Invalid(f"{detail}; give it fewer", field)


def _labels_in_turn(
    states: list[Any], following: list[Any], here: str, there: str
) -> tuple[list[str], Ints]:
    """In the order in which they were met, so that rows are numbered alike in any batches."""
    in_turn = states * 2
    in_turn[::2], in_turn[1::2] = states, following
    try:
        return labels(in_turn, here)
    except Invalid:
        labels(states, here)
        labels(following, there)
        raise


def _episodes(spec: AgentSpec, columns: Columns, field: str) -> list[tuple[str, int]]:
    if "episode" in columns:
        ids: Iterable[Any] = columns["episode"]
        texts, positions = labels(["" if one is None else one for one in ids], field)
        if spec.method.trace_decay:
            return [
                (f"client/{texts[at]}", len(list(run)))
                for at, run in itertools.groupby(positions.tolist())
            ]
    return [("client/", len(columns["state"]))]


def apply(locked: LockedAgent, experience: Experience, field: str) -> Floats:
    """Learn as one new version, and give each transition's δ."""
    agent = locked.agent
    new = agent.look_up(experience.texts)
    agent.check_room(len(new))
    locked.raise_version()
    return feed(agent, experience, new, field)


def feed(agent: Agent, experience: Experience, new: list[str], field: str) -> Floats:
    """Uses up `experience`. `new` are the states that the agent has never met."""
    lines, errors, at = experience.lines, np.empty(len(experience.lines)), 0
    if new:
        agent.add(new)
    if agent.labelled:
        rows = numbers([agent.rows[text] for text in experience.texts])
        lines[:, STATE : STATE + 2] = rows.take(lines[:, STATE : STATE + 2].astype(np.int64))
    for episode, count in experience.episodes:
        errors[at : at + count] = agent.learner.learn(lines[at : at + count], episode)
        at += count
    if not np.isfinite(errors).all():
        raise Diverged(field.format(np.isfinite(errors).argmin()))
    return errors
