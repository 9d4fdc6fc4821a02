"""Errors as RFC 9457 problem documents."""

import logging
import re
from http import HTTPStatus
from typing import Any

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from service.errors import Invalid, QsteadError
from service.schemas.agents import AgentChange, NewAgent
from service.schemas.common import NAME_PATTERN, Problem

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_MOST_FAULTS = 50_000  # pydantic lists all or none, at a kilobyte each.
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
# In an error's location, pydantic names the member of a union that it tried.
_UNION_MEMBER = re.compile(
    r"(constrained-)?(float|int|str|bool)|(literal|list|dict|function-\w+)\[.*|\[key\]"
    r"|Schedule|EnvironmentSpec|PolicySpec"
)
_PLAINER = {
    "field required": "is missing",
    f"string should match pattern '{NAME_PATTERN}'": (
        "must be 1 to 100 letters, digits, _ . or -, and not begin with . or -"
    ),
}
_DONE = (
    "is ambiguous. Send `terminated` if the episode reached its end, so that nothing more can be "
    "earned, or `truncated` if it was cut short and `next_state` still has a value"
)


def respond(status: int, detail: str, field: str | None = None, headers: Any = None) -> Response:
    problem = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, field=field)
    body = problem.model_dump_json(exclude_none=True)
    return Response(body, status, headers or _HEADERS.get(status), MEDIA_TYPE)


def of_error(error: Exception) -> Response:
    if isinstance(error, QsteadError):
        return respond(error.status, error.detail, error.field)
    log.error("A request failed", exc_info=error)
    return respond(500, "something went wrong on the server; its log has the cause")


async def of_routing(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    detail = f"there is no route {request.method} {request.url.path[:200]}; /docs lists them"
    return respond(error.status_code, detail, headers=error.headers)


def invalid(error: ValidationError) -> Invalid:
    """Tell of the first field at fault. Inputs are left out: they may be huge, or not JSON."""
    if (count := error.error_count()) > _MOST_FAULTS:
        return Invalid(f"has {count:,} faults; send a part of it to see the first", "body")
    found = error.errors(include_url=False, include_input=False, include_context=False)
    faults = [(_field(one["loc"]), one["type"], one["msg"]) for one in found[:100]]
    for field, kind, _ in faults:
        if kind == "extra_forbidden":  # A misspelled field explains a missing one.
            return Invalid(_unknown(field, error.title), field)
    field = max((name for name, _, _ in faults if name.startswith(faults[0][0])), key=len)
    wishes = [message.removeprefix("Input ") for name, _, message in faults if name == field]
    detail = ", or ".join(dict.fromkeys(wish[0].lower() + wish[1:] for wish in wishes))
    for theirs, ours in _PLAINER.items():
        detail = detail.replace(theirs, ours)
    return Invalid(detail, field or "body")


def _unknown(field: str, model: str) -> str:
    if model == AgentChange.__name__ and field in NewAgent.model_fields:
        return "is fixed when an agent is made; make another"
    return _DONE if re.search(r"(^|\.)done$", field) else "is not a known field"


def _field(location: tuple[int | str, ...]) -> str:
    parts = [
        f"[{part}]" if isinstance(part, int) else f".{part[:100]}"
        for i, part in enumerate(location)
        if not (i and isinstance(part, str) and _UNION_MEMBER.fullmatch(part))
    ]
    return "".join(parts).removeprefix(".")
