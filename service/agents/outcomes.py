"""Learning what followed decisions: reported outcomes, and the default for those that expire.

An episode's order is that of its decisions. Where that order matters to learning, an outcome that
comes early is `waiting` until the decisions before it are settled.
"""

import time
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from pydantic_core import from_json, to_json

from service.agents.decisions import checked, number_of, status_of
from service.errors import Conflict, Gone, Invalid
from service.journal.blocks import source_column
from service.learning.transitions import NO_ARM, Transitions, concatenate
from service.runtime.idempotency import IdempotencyKey
from service.runtime.locked_agent import LockedAgent, Write, check_learns
from service.runtime.store import Store
from service.schemas.common import Json
from service.schemas.decisions import Outcome
from service.schemas.labels import label
from service.spec import batches
from service.spec.agent_spec import AgentSpec
from service.spec.batches import SentColumns
from service.spec.columns import Location
from service.storage import decisions
from service.storage.decisions import StoredDecision

MOST_WAITING = 64  # outcomes in one episode. Then they stop waiting for those that are missing.
LARGEST_WAITING = 1e100  # A larger reward might overflow, and must be refused to its own sender.
EXPIRED_AT_ONCE = 500


async def report(
    store: Store, name: str, decision: str, outcome: Outcome, key: IdempotencyKey | None
) -> bytes:
    def write(locked: LockedAgent) -> Json:
        stored = checked(decision, locked.decisions.get(number_of(decision)), locked.decided)
        status = status_of(locked.agent_row, stored)
        if status == "void":
            raise Gone("the agent's table was replaced after this decision; nothing was learned")
        if status == "expired":
            raise Gone("the decision expired; this was not learned. `decision_ttl` sets the wait")

        record = from_json(stored.record)
        transition = _transition(locked.agent.spec, stored.number, record, outcome)
        if status != "pending":
            earlier = record.get("reported", outcome)  # Version 0.1 did not keep it.
            if not transition.equals(
                _transition(locked.agent.spec, stored.number, record, earlier)
            ):
                raise Conflict("a different outcome of this decision has been learned already")
            return {"applied": 0, "version": locked.version}

        check_learns(locked.agent_row)
        reported = stored._replace(record=to_json(record | {"reported": outcome}).decode())
        if not stored.episode or abs(outcome["reward"]) > LARGEST_WAITING:
            locked.learn(transition, Location.single("reward"))
            locked.keep(_settled(reported, "learned"))
        else:
            locked.agent.check_room(transition.labels)
            _settle(locked, [reported._replace(status="waiting")], {stored.number: transition})
        return {"applied": 1, "version": locked.version}

    return await store.writer.submit(Write(name, write, key, number_of(decision)))


def expire(store: Store, name: str) -> None:
    """Settle an agent's overdue decisions. Its lock makes that happen once, on any replica."""

    def write(locked: LockedAgent) -> bool:
        if locked.agent_row.paused_at:
            return False
        overdue = decisions.overdue(locked.connection, locked.agent_row, EXPIRED_AT_ONCE)
        reward = locked.agent.spec.config.default_reward
        expired = []
        for stored in overdue:
            if reward is not None:
                default = {"reported": {"reward": reward, "terminated": True}}
                stored = stored._replace(
                    record=to_json(from_json(stored.record) | default).decode()
                )
            expired.append(stored._replace(status="expired"))
        _settle(locked, expired, {})
        locked.expired += len(expired)
        return len(overdue) == EXPIRED_AT_ONCE

    while from_json(store.writer.commit_alone(Write(name, write, None))):
        pass


def _settle(
    locked: LockedAgent, changed: list[StoredDecision], known: dict[int, Transitions]
) -> None:
    """Take in decisions that are now waiting or expired, and learn all that is ready, in order."""
    ready = [stored for stored in changed if not stored.episode]
    by_number = {stored.number: stored for stored in changed}
    for episode in {stored.episode for stored in changed} - {""}:
        unsettled = locked.unsettled_decisions(episode) | {
            number: stored for number, stored in by_number.items() if stored.episode == episode
        }
        ready += _ready(unsettled[number] for number in sorted(unsettled))
    ready.sort()

    transitions = []
    for stored in ready:
        record, status = from_json(stored.record), stored.status
        if transition := known.get(stored.number):
            transitions.append(transition)
        elif "reported" in record:
            status = "void"  # unless the agent, perhaps relearned since, can still learn it
            with suppress(Invalid):
                spec = locked.agent.spec
                transitions.append(_transition(spec, stored.number, record, record["reported"]))
                status = stored.status
        by_number[stored.number] = _settled(stored, "learned" if status == "waiting" else status)
    if transitions:
        locked.learn(concatenate(transitions), Location.single("reward"))
    for stored in by_number.values():
        locked.keep(stored)


def _ready(in_order: Iterable[StoredDecision]) -> list[StoredDecision]:
    """Of one episode's unsettled decisions, those that need not wait for a pending one."""
    unsettled = list(in_order)
    waiting = sum(stored.status == "waiting" for stored in unsettled)
    ready, is_held_up = [], False
    for stored in unsettled:
        if stored.status == "pending":
            is_held_up |= waiting <= MOST_WAITING
        elif stored.status == "expired" or not is_held_up:
            ready.append(stored)
    return ready


def _settled(stored: StoredDecision, status: str) -> StoredDecision:
    ended_at = stored.expires_at if status == "expired" else time.time()
    return stored._replace(status=status, episode="", expires_at=ended_at)


def _transition(spec: AgentSpec, number: int, record: Json, outcome: Outcome) -> Transitions:
    """If the advice was followed, each rule answers for its own pick; if not, for what was done."""
    applied, advised = outcome.get("applied_action"), record["action"]
    is_followed = applied is None or label(applied, "applied_action") == label(advised)
    picks = record["picks"] if is_followed else []
    is_blend = bool(picks) and spec.blends
    if is_blend:
        action = picks[0]
    else:
        action = spec.actions.find(advised if is_followed else applied, "applied_action")

    sent = SentColumns.of_one({**outcome, "state": record["state"], "episode": record["episode"]})
    transition = batches.checked(spec, sent, np.array([action], np.int16))
    transition.decision = np.array([number])
    transition.source = source_column(record.get("source", "agent") if is_followed else "override")
    if is_followed and record["probability"] is not None:
        transition.probability = np.array([record["probability"]], np.float64)
    if picks:
        transition.picks = np.array([picks], np.int16)
    if is_blend:
        transition.amount = np.array([advised], np.float64)
    if record.get("arm", NO_ARM) != NO_ARM:
        transition.arm = np.array([record["arm"]], np.uint8)
    return transition
