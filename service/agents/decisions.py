"""Deciding now, and learning when the outcome arrives."""

import re
import secrets
import time
from datetime import UTC, datetime
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from service.agents.query import check_explains
from service.agents.values import TableSlice
from service.errors import Conflict, Gone, Invalid, NotFound, quoted
from service.learning.transitions import Transitions
from service.runtime.idempotency import IdempotencyKey
from service.runtime.paging import page
from service.runtime.store import Store
from service.runtime.writer import LockedAgent, Write
from service.schemas.common import Json
from service.schemas.decisions import DecisionRequest, DecisionStatus, Outcome
from service.schemas.labels import label
from service.spec import batches
from service.spec.agent_spec import AgentSpec
from service.spec.batches import SentColumns
from service.spec.columns import Location
from service.storage import agents, decisions
from service.storage.agents import AgentRow
from service.storage.decisions import StoredDecision

_ID = re.compile(r"([0-9]{1,18})-([0-9a-f]{12})")


async def decide(
    store: Store, name: str, request: DecisionRequest, key: IdempotencyKey | None
) -> bytes:
    def write(locked: LockedAgent) -> Json:
        agent, spec = locked.agent, locked.agent.spec
        if spec.predicts:
            raise Invalid("a td0 agent predicts values and has no action to choose", "algorithm")
        if request.explain:
            check_explains(spec)
        episode = None if request.episode is None else label(request.episode, "episode")
        mask = spec.mask(request.allowed_actions, "allowed_actions")
        choice, picks = agent.decide(request.state, mask, request.explore, locked.decided)

        shown = {
            "action": spec.shown_action(choice.action, choice.amount),
            "probability": None if spec.blends else choice.probability,
            "version": locked.version,
        }
        record = {
            "state": request.state,
            "episode": episode,
            "picks": picks.tolist(),
            "created_at": time.time(),
        }
        locked.decided += 1
        expires_at = decisions.clock(locked.agent_row) + spec.config.decision_ttl
        text = to_json(shown | record).decode()
        locked.keep(
            stored := StoredDecision(
                locked.decided, secrets.token_hex(6), "pending", expires_at, text
            )
        )

        reply = {"id": _id(stored), **shown, "expires_at": _expiry(locked.agent_row, stored)}
        if request.explain:
            point = spec.space.points([request.state], Location.single("state"))
            rows, weights = spec.space.features.fire(point)
            table = TableSlice.of_policy(spec, agent.learner.state.policy, rows)
            reply["rules"] = table.fired(rows[0], weights[0])
        return reply

    return await store.writer.submit(Write(name, write, key))


async def credit(
    store: Store, name: str, decision: str, outcome: Outcome, key: IdempotencyKey | None
) -> bytes:
    def write(locked: LockedAgent) -> Json:
        stored = _checked(decision, locked.decisions.get(_number(decision)), locked.decided)
        status = _status(locked.agent_row, stored)
        if status == "void":
            raise Gone("the agent's table was replaced after this decision; nothing was learned")
        if status == "expired":
            raise Gone("the decision expired; nothing was learned. `decision_ttl` sets the wait")

        record = from_json(stored.record)
        transition = _transition(locked.agent.spec, record, outcome)
        if status == "learned":
            # A decision that was learned by version 0.1 has no record of its outcome.
            earlier = record.get("reported", outcome)
            if not transition.equals(_transition(locked.agent.spec, record, earlier)):
                raise Conflict("a different outcome of this decision has been learned already")
            return {"applied": 0, "version": locked.version}

        locked.learn(transition, Location.single("reward"))
        settled = to_json(record | {"reported": outcome}).decode()
        locked.keep(stored._replace(status="learned", record=settled, expires_at=time.time()))
        return {"applied": 1, "version": locked.version}

    return await store.writer.submit(Write(name, write, key, _number(decision)))


def _transition(spec: AgentSpec, record: Json, outcome: Outcome) -> Transitions:
    """If the advice was followed, each rule answers for its own pick; if not, for what was done."""
    applied, advised = outcome.get("applied_action"), record["action"]
    followed = applied is None or label(applied, "applied_action") == label(advised)
    sent = SentColumns.of_one({**outcome, "state": record["state"], "episode": record["episode"]})
    if not followed:
        action = spec.actions.find(applied, "applied_action")
        return batches.checked(spec, sent, np.array([action], np.int16))
    picks = np.array([record["picks"]], np.int16)
    action = picks[0, 0] if spec.blends else spec.actions.find(advised, "action")
    transition = batches.checked(spec, sent, np.array([action], np.int16))
    if picks.size:
        transition.picks = picks
    if spec.blends:
        transition.amount = np.array([advised], np.float64)
    return transition


def get(store: Store, name: str, decision: str) -> Json:
    with store.database.read() as connection:
        agent_row, number = agents.get(connection, name), _number(decision)
        stored = decisions.find(connection, agent_row.id, [number]).get(number)
    return _shown(agent_row, _checked(decision, stored, agent_row.decisions))


def listed(store: Store, name: str, status: DecisionStatus, after: int, limit: int) -> Json:
    with store.database.read() as connection:
        agent_row = agents.get(connection, name)
        found = decisions.after(connection, agent_row, status, after, limit + 1)
    return page(
        [_shown(agent_row, stored) for stored in found], limit, lambda one: _number(one["id"])
    )


def _id(stored: StoredDecision) -> str:
    return f"{stored.number}-{stored.token}"


def _number(decision: str) -> int:
    return int(match[1]) if (match := _ID.fullmatch(decision)) else 0


def _checked(decision: str, stored: StoredDecision | None, decided: int) -> StoredDecision:
    if stored and _id(stored) == decision:
        return stored
    if not stored and 0 < _number(decision) <= decided:
        raise Gone("the decision is so old that its record was pruned; nothing was learned")
    raise NotFound(f"this agent made no decision {quoted(decision)}")


def _status(agent_row: AgentRow, stored: StoredDecision) -> str:
    expired = stored.status == "pending" and stored.expires_at <= decisions.clock(agent_row)
    return "expired" if expired else stored.status


def _expiry(agent_row: AgentRow, stored: StoredDecision) -> datetime:
    """While the agent is paused, the earliest time at which a pending decision could expire."""
    waiting = agent_row.paused_at and _status(agent_row, stored) == "pending"
    paused_for = time.time() - decisions.clock(agent_row) if waiting else 0
    return datetime.fromtimestamp(stored.expires_at + paused_for, UTC)


def _shown(agent_row: AgentRow, stored: StoredDecision) -> dict[str, Any]:
    record = from_json(stored.record)
    return {
        "id": _id(stored),
        "status": _status(agent_row, stored),
        **{name: record[name] for name in ("state", "action", "probability", "version")},
        "created_at": datetime.fromtimestamp(record["created_at"], UTC),
        "expires_at": _expiry(agent_row, stored),
    }
