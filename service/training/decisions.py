"""Deciding now, and learning when the outcome arrives."""

import hashlib
import re
import secrets
import time
from datetime import UTC, datetime
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from service.errors import Conflict, Gone, Invalid, NotFound, quoted
from service.learning.blueprint import Blueprint
from service.learning.core import ACTION, BLEND, PICKED, VOTE
from service.learning.features import FUZZY
from service.schemas.decisions import DecisionStatus, Outcome, Question
from service.schemas.labels import label
from service.storage import agents, decisions
from service.storage.agents import Head
from service.storage.decisions import Stored
from service.training import experience
from service.training.appraisal import Json, Rows
from service.training.experience import Experience
from service.training.idempotency import Key
from service.training.paging import page
from service.training.store import Store
from service.training.writer import Session, Write

_ID = re.compile(r"([0-9]{1,18})-([0-9a-f]{12})")


async def decide(store: Store, name: str, question: Question, key: Key | None) -> bytes:
    def write(session: Session) -> Json:
        agent, blueprint = session.agent, session.agent.blueprint
        if blueprint.predicts:
            raise Invalid("a td0 agent predicts values and has no action to choose", "algorithm")
        if question.explain and blueprint.space.kind != FUZZY:
            raise Invalid("is only for fql agents", "explain")
        episode = None if question.episode is None else label(question.episode, "episode")
        mask = blueprint.mask(question.allowed_actions, "allowed_actions")
        choice, probability = agent.decide(question.state, mask, session.decided, question.explore)

        core, now = agent.learner.core, time.time()
        shown = {
            "action": blueprint.action(choice),
            "probability": None if blueprint.inference == BLEND else probability,
            "version": session.version,
        }
        picks = core.now[blueprint.layout.picks :].astype(int).tolist()
        record = {"state": question.state, "episode": episode, "picks": picks, "created_at": now}
        session.decided += 1
        expires_at = decisions.clock(session.head) + blueprint.config.decision_ttl
        text = to_json(shown | record).decode()
        session.keep(
            stored := Stored(session.decided, secrets.token_hex(6), "pending", expires_at, text)
        )

        reply = {"id": _id(stored), **shown, "expires_at": _expiry(session.head, stored)}
        if question.explain:
            touched, weights = blueprint.space.fire(
                blueprint.space.points([question.state], "state")
            )
            reply["rules"] = Rows.within(blueprint, core.table, touched).fired(
                touched[0], weights[0]
            )
        return reply

    return await store.writer.submit(Write(name, write, key))


async def credit(
    store: Store, name: str, decision: str, outcome: Outcome, key: Key | None
) -> bytes:
    def write(session: Session) -> Json:
        stored = _checked(decision, session.decisions.get(_number(decision)), session.decided)
        status = _status(session.head, stored)
        if status == "void":
            raise Gone("the agent's table was replaced after this decision; nothing was learned")
        if status == "expired":
            raise Gone("the decision expired; nothing was learned. `decision_ttl` sets the wait")

        record = from_json(stored.record)
        transition = _transition(session.agent.blueprint, record, outcome)
        content = transition.lines.tobytes() + to_json(transition.texts)
        digest = hashlib.sha256(content).hexdigest()[:24]
        if status == "learned":
            if record["outcome"] != digest:
                raise Conflict("a different outcome of this decision has been learned already")
            return {"applied": 0, "version": session.version}

        experience.apply(session, transition, "reward")
        settled = to_json(record | {"outcome": digest}).decode()
        session.keep(stored._replace(status="learned", record=settled, expires_at=time.time()))
        return {"applied": 1, "version": session.version}

    return await store.writer.submit(Write(name, write, key, _number(decision)))


def _transition(blueprint: Blueprint, record: Json, outcome: Outcome) -> Experience:
    """If the advice was followed, each rule answers for its own pick; if not, for what was done."""
    applied, advised = outcome.get("applied_action"), record["action"]
    followed = applied is None or label(applied, "applied_action") == label(advised)
    picked = followed and blueprint.inference != VOTE
    if not followed:
        blueprint.actions.find(applied, "applied_action")
    action = blueprint.actions.declared[0] if picked else advised if followed else applied
    fields = {**outcome, "state": record["state"], "episode": record["episode"], "action": action}
    transition = experience.encode(blueprint, {name: [v] for name, v in fields.items()}, "{name}")
    if not picked:
        return transition
    transition.lines[0, ACTION] = PICKED
    return transition._replace(lines=np.hstack([transition.lines, [record["picks"]]]))


def get(store: Store, name: str, decision: str) -> Json:
    with store.database.read() as connection:
        head, number = agents.head(connection, name), _number(decision)
        stored = decisions.find(connection, head.id, [number]).get(number)
    return _shown(head, _checked(decision, stored, head.decisions))


def listed(store: Store, name: str, status: DecisionStatus, after: int, limit: int) -> Json:
    with store.database.read() as connection:
        head = agents.head(connection, name)
        found = decisions.after(connection, head, status, after, limit + 1)
    return page([_shown(head, stored) for stored in found], limit, lambda one: _number(one["id"]))


def _id(stored: Stored) -> str:
    return f"{stored.number}-{stored.token}"


def _number(decision: str) -> int:
    return int(match[1]) if (match := _ID.fullmatch(decision)) else 0


def _checked(decision: str, stored: Stored | None, decided: int) -> Stored:
    if stored and _id(stored) == decision:
        return stored
    if not stored and 0 < _number(decision) <= decided:
        raise Gone("the decision is so old that its record was pruned; nothing was learned")
    raise NotFound(f"this agent made no decision {quoted(decision)}")


def _status(head: Head, stored: Stored) -> str:
    expired = stored.status == "pending" and stored.expires_at <= decisions.clock(head)
    return "expired" if expired else stored.status


def _expiry(head: Head, stored: Stored) -> datetime:
    """While the agent is paused, the earliest time at which a pending decision could expire."""
    waiting = head.paused_at and _status(head, stored) == "pending"
    paused_for = time.time() - decisions.clock(head) if waiting else 0
    return datetime.fromtimestamp(stored.expires_at + paused_for, UTC)


def _shown(head: Head, stored: Stored) -> dict[str, Any]:
    record = from_json(stored.record)
    return {
        "id": _id(stored),
        "status": _status(head, stored),
        **{name: record[name] for name in ("state", "action", "probability", "version")},
        "created_at": datetime.fromtimestamp(record["created_at"], UTC),
        "expires_at": _expiry(head, stored),
    }
