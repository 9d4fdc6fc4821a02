"""Learning what followed decisions: reported outcomes, and the default for those that expire.

An episode's order is that of its decisions. Where that order matters to learning, an outcome that
comes early is `waiting` until the decisions before it are settled, or until its own would have
expired.
"""

import time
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
        if stored.episode:
            locked.agent.check_room(transition.labels)
            status = "learned" if abs(outcome["reward"]) > LARGEST_WAITING else "waiting"
            reported = _with_outcome(stored, outcome)._replace(status=status)
            _settle(locked, [reported], {stored.number: transition})
        else:
            locked.learn(transition, Location.single("reward"))
            locked.keep(_settled(_with_outcome(stored, outcome), "learned"))
        return {"applied": 1, "version": locked.version}

    return await store.writer.submit(Write(name, write, key, number_of(decision)))


def expire(store: Store, name: str, through: int | None = None) -> None:
    """Settle an agent's overdue decisions, or else all of them `through` a number.

    The agent's lock makes that happen once, on any number of replicas.
    """

    def write(locked: LockedAgent) -> bool:
        """Gives whether there may be more."""
        connection, agent_row = locked.connection, locked.agent_row
        if agent_row.paused_at:
            return False
        if through is None:
            due = decisions.overdue(connection, agent_row, EXPIRED_AT_ONCE)
        else:
            due = decisions.unsettled_through(connection, agent_row.id, through, EXPIRED_AT_ONCE)
        if due:
            reward = locked.agent.spec.config.default_reward
            _settle(locked, [_given_up_on(stored, reward) for stored in due], {})
            locked.expired += sum(stored.status == "pending" for stored in due)
        return len(due) == EXPIRED_AT_ONCE

    while from_json(store.writer.commit_alone(Write(name, write, None))):
        pass


def _given_up_on(stored: StoredDecision, default_reward: float | None) -> StoredDecision:
    if stored.status == "waiting":
        return stored._replace(status="learned")
    if default_reward is not None:
        stored = _with_outcome(stored, {"reward": default_reward, "terminated": True})
    return stored._replace(status="expired")


def _with_outcome(stored: StoredDecision, outcome: Outcome) -> StoredDecision:
    record = from_json(stored.record) | {"reported": outcome}
    return stored._replace(record=to_json(record).decode())


def _settle(
    locked: LockedAgent, changed: list[StoredDecision], at_hand: dict[int, Transitions]
) -> None:
    """Take in decisions that are no longer pending, and learn all that need not wait, in order.

    `at_hand` has, by decision, any transitions that need not be built again.
    """
    latest = {stored.number: stored for stored in changed}
    ready = [stored for stored in changed if not stored.episode]
    for episode in {stored.episode for stored in changed} - {""}:
        ready += _ready(_front_of_episode(locked, episode, latest))

    transitions, new_labels = [], set[str]()
    for stored in sorted(ready):
        record = from_json(stored.record)
        status = "expired" if stored.status == "expired" else "learned"
        if "reported" in record:
            transition = at_hand.get(stored.number) or _if_learnable(
                locked, stored.number, record, new_labels
            )
            if transition:
                transitions.append(transition)
            elif status == "learned":
                status = "void"
        latest[stored.number] = _settled(stored, status)
    if transitions:
        locked.learn(concatenate(transitions), Location.single("reward"))
    for stored in latest.values():
        locked.keep(stored)


def _front_of_episode(
    locked: LockedAgent, episode: str, changed: dict[int, StoredDecision]
) -> list[StoredDecision]:
    """In order, its decisions that have something to learn, and at least its first pending one."""
    unsaved = {number: stored for number, stored in changed.items() if stored.episode == episode}
    # Each decision that this transaction has touched may be pending only in the database.
    most_pending = len(locked.decisions) + len(unsaved) + 1
    saved = decisions.of_episode(locked.connection, locked.agent_row.id, episode, most_pending)
    found = {stored.number: stored for stored in saved} | locked.decisions | unsaved
    return sorted(stored for stored in found.values() if stored.episode == episode)


def _ready(in_order: list[StoredDecision]) -> list[StoredDecision]:
    """Of one episode's decisions, those that need not wait for a pending one."""
    may_wait = sum(stored.status == "waiting" for stored in in_order) <= MOST_WAITING
    ready, is_held_up = [], False
    for stored in in_order:
        if stored.status == "pending":
            is_held_up = may_wait
        elif not (stored.status == "waiting" and is_held_up):
            ready.append(stored)
    return ready


def _if_learnable(
    locked: LockedAgent, number: int, record: Json, new_labels: set[str]
) -> Transitions | None:
    """Since the decision, the agent may have been relearned, or its table may have filled up.

    `new_labels` gathers the states that are about to get a row.
    """
    agent = locked.agent
    with suppress(Invalid):
        transition = _transition(agent.spec, number, record, record["reported"])
        new = set(agent.check_room(transition.labels)) - new_labels
        agent.spec.check_room(agent.states + len(new_labels) + len(new))
        new_labels |= new
        return transition
    return None


def _settled(stored: StoredDecision, status: str) -> StoredDecision:
    ended_at = min(stored.expires_at, time.time()) if status == "expired" else time.time()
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
        transition.rollout = np.array([record["rollout"]], np.float64)
    return transition
