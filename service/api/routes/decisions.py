"""Deciding now, and learning later."""

from typing import Annotated

from fastapi import Query

from service.agents import decisions, outcomes
from service.api import routing
from service.api.routing import AgentName, Call, Id, Limit
from service.schemas.common import Page
from service.schemas.decisions import (
    Credited,
    Decision,
    DecisionRecord,
    DecisionRequest,
    DecisionStatus,
    Outcome,
)

router = routing.router("decisions")


@router.post("/agents/{name}/decisions", status_code=201, response_model=Decision)
async def decide(call: Call, name: AgentName, request: DecisionRequest) -> object:
    """Choose an action, and keep what is needed to learn from its outcome."""
    return await decisions.decide(call.store, name, request, call.key)


@router.post("/agents/{name}/decisions/{id}/outcome", response_model=Credited)
async def report_outcome(call: Call, name: AgentName, id: Id, outcome: Outcome) -> object:
    """Learn what followed a decision, once. A different outcome gets 409, a late one 410."""
    return await outcomes.report(call.store, name, id, outcome, call.key)


@router.get("/agents/{name}/decisions", response_model=Page[DecisionRecord])
def list_decisions(
    call: Call,
    name: AgentName,
    status: DecisionStatus = "pending",
    cursor: Annotated[int, Query(ge=0, lt=2**53)] = 0,
    limit: Limit = 100,
) -> object:
    """The oldest first."""
    return decisions.listed(call.store, name, status, cursor, limit)


@router.get("/agents/{name}/decisions/{id}", response_model=DecisionRecord)
def read_decision(call: Call, name: AgentName, id: Id) -> object:
    return decisions.get(call.store, name, id)
