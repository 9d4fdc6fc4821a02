"""How every route under /v1 is served: keys, limits, parsing, and the reply.

FastAPI documents each route from its signature, but its general dependency solver costs more than
a whole update, and parses JSON twice. `Route` calls the endpoint itself instead.
"""

import gc
import hashlib
import inspect
import logging
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_type_hints
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Query
from fastapi import Path as InPath
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, create_model
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from service.api import metrics, problems
from service.errors import Invalid, TooLarge, Unavailable
from service.runtime.idempotency import IdempotencyKey
from service.runtime.store import Store
from service.schemas import limits
from service.schemas.common import NAME_PATTERN, Model

log = logging.getLogger("service.api")

IN_FLIGHT_BYTES = 128 * 2**20  # of JSON, over all requests

AgentName = Annotated[str, InPath(pattern=NAME_PATTERN, examples=["commute"])]
Id = Annotated[str, InPath(pattern=NAME_PATTERN)]
Limit = Annotated[int, Query(ge=1, le=limits.PAGE)]
NameCursor = Annotated[
    str, Query(pattern=r"^[\w.-]{0,100}$", description="The last page's `next`.")
]
NumberCursor = Annotated[int, Query(ge=-1, lt=2**31, description="The last page's `next`.")]


@dataclass
class Context:
    """What an endpoint gets besides its parameters, as `call`."""

    store: Store
    key: IdempotencyKey | None = None
    file: Path = Path()  # the body, on a route that is marked `takes_file`
    digest: str = ""  # of that file


Call = Annotated[Context, Depends(lambda: None)]

BEARER = Depends(HTTPBearer(description="Needed only if the server has QSTEAD_API_KEY set."))
READS = {"x-access": "read"}  # As `openapi_extra`: the read key will do, though this is a POST.
OPEN = {"x-access": "open"}  # No key is needed.


def takes_file(description: str) -> dict[str, Any]:
    """As `openapi_extra`: the body is a file, to be spooled to disk."""
    content = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
    return {"requestBody": {"description": description, "required": True, "content": content}}


def router(tag: str) -> APIRouter:
    return APIRouter(prefix="/v1", tags=[tag], route_class=Route, dependencies=[BEARER])


class Route(APIRoute):
    """An endpoint gives JSON bytes, a `Response`, or anything that turns into JSON."""

    in_flight = 0

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        extra = self.openapi_extra or {}
        self.method = min(self.methods or ["GET"])
        self.writes = self.method != "GET" and extra.get("x-access") != "read"
        self.is_open = extra.get("x-access") == "open"
        self.takes_file = "requestBody" in extra
        self.is_async = inspect.iscoroutinefunction(self.endpoint)
        if self.writes:
            self.openapi_extra = extra | {"parameters": [_IDEMPOTENCY_KEY]}

        hints = get_type_hints(self.endpoint, include_extras=True)
        bodies = [(p.name, TypeAdapter(hints[p.name])) for p in self.dependant.body_params]
        self.body = bodies[0] if bodies else None
        named = {p.name for p in self.dependant.path_params + self.dependant.query_params}
        fields: dict[str, Any] = {
            name: (hints[name], ... if parameter.default is parameter.empty else parameter.default)
            for name, parameter in inspect.signature(self.endpoint).parameters.items()
            if name in named
        }
        # An endpoint may take all of its query as one model.
        self.query = next(((n, m) for n in fields if (m := _model_in(hints[n]))), None)
        if self.query:
            del fields[self.query[0]]
        closed = ConfigDict(extra="forbid")
        self.parameters: type[BaseModel] = create_model("Parameters", __config__=closed, **fields)
        return self.serve

    async def serve(self, request: Request) -> Response:
        began = time.perf_counter()
        try:
            with ExitStack() as cleanup:
                response = await self._answer(request, cleanup)
        except ClientDisconnect:
            response = Response(status_code=400)
        except Exception as error:
            response = problems.of_error(error)
        seconds, status = time.perf_counter() - began, response.status_code
        metrics.requests(self.method, self.path, status).observe(seconds)
        log.debug("%s %s %s in %.4f s", self.method, request.scope["path"], status, seconds)
        return response

    async def _answer(self, request: Request, cleanup: ExitStack) -> Response:
        scope = request.scope
        headers, state = dict(scope["headers"]), scope["state"]
        if not self.is_open:
            state["keys"].check(headers.get(b"authorization", b""), self.writes)
        call, body = Context(state["store"]), b""
        try:
            arguments = self._parameters(scope["query_string"], scope["path_params"])
            if self.takes_file:
                await _spool(_chunks(request, headers, limits.FILE_BYTES), call, cleanup)
                body = call.digest.encode()
            elif self.body:
                body = await _gather(_chunks(request, headers, limits.JSON_BYTES), cleanup)
                arguments[self.body[0]] = _parsed(self.body[1], body or b"{}")
            elif self.writes:
                sent = await _gather(_chunks(request, headers, limits.JSON_BYTES), cleanup)
                _parsed(_NO_FIELDS, sent or b"{}")
        except ValidationError as error:
            raise problems.invalid(error) from None
        if self.writes and (key := headers.get(b"idempotency-key")):
            route = b" ".join([self.method.encode(), scope["path"].encode(), key])
            call.key = IdempotencyKey(_digest(route), _digest(scope["query_string"] + b" " + body))

        if self.is_async:
            reply = await self.endpoint(call=call, **arguments)
        else:
            with state["threads"]:
                reply = await run_in_threadpool(self.endpoint, call=call, **arguments)
        if isinstance(reply, Response):
            return reply
        if self.status_code == 204:
            return Response(status_code=204)
        content = reply if isinstance(reply, bytes) else to_json(reply)
        return Response(content, self.status_code or 200, media_type="application/json")

    def _parameters(self, query_string: bytes, path: dict[str, str]) -> dict[str, Any]:
        try:
            pairs = parse_qsl(query_string.decode(), keep_blank_values=True, errors="strict")
        except UnicodeDecodeError:
            raise Invalid("is not UTF-8", "query") from None
        if len(query := dict(pairs)) < len(pairs):
            raise Invalid("gives a parameter twice", "query")
        if not self.query:
            return vars(self.parameters.model_validate(query | path))
        name, model = self.query
        return vars(self.parameters.model_validate(path)) | {name: model.model_validate(query)}


_NO_FIELDS = TypeAdapter(Model)
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat with the same key gets the first reply, and changes nothing.",
    "schema": {"type": "string"},
}


def _model_in(hint: Any) -> type[BaseModel] | None:
    kind = getattr(hint, "__origin__", None)
    return kind if isinstance(kind, type) and issubclass(kind, BaseModel) else None


def _parsed(adapter: TypeAdapter[Any], body: bytes) -> Any:
    gc.disable()  # With many arrays in the body, collecting would take as long as parsing.
    try:
        return adapter.validate_json(body)
    finally:
        gc.enable()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


async def _chunks(
    request: Request, headers: dict[bytes, bytes], limit: int
) -> AsyncIterator[bytes]:
    size, more = 0, True
    while more and max(size, int(headers.get(b"content-length", 0))) <= limit:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunk, more = message.get("body", b""), message.get("more_body", False)
        size += len(chunk)
        yield chunk
    if more or size > limit:
        raise TooLarge(f"is past the limit of {limit // 2**20} MiB; send it in parts", "body")


async def _gather(chunks: AsyncIterator[bytes], cleanup: ExitStack) -> bytes:
    parts: list[bytes] = []

    @cleanup.callback
    def release() -> None:
        Route.in_flight -= sum(map(len, parts))

    async for chunk in chunks:
        parts.append(chunk)
        Route.in_flight += len(chunk)
        if Route.in_flight > IN_FLIGHT_BYTES and len(parts) > 1:
            raise Unavailable("the server holds too many large requests; try again shortly")
    return b"".join(parts)


async def _spool(chunks: AsyncIterator[bytes], call: Context, cleanup: ExitStack) -> None:
    digest = hashlib.sha256()
    try:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="qstead-"))
        call.file = Path(folder, "body")
        with call.file.open("wb") as file:
            async for chunk in chunks:
                digest.update(chunk)
                file.write(chunk)
    except OSError as error:
        raise Unavailable(f"the server cannot hold the file: {error.strerror}") from error
    call.digest = digest.hexdigest()
