"""The FastAPI app."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from service.agents.housekeeping import keep_house
from service.api import metrics, problems, routing
from service.api.access import Keys, LocalOnly
from service.api.routes import (
    agents,
    copies,
    decisions,
    environments,
    experience,
    files,
    health,
    learning,
    runs,
)
from service.dashboard.routes import dashboard_routes
from service.runtime.concurrency import ConcurrencyLimit
from service.runtime.store import Store
from service.schemas.common import Problem

# Routes are tried in order, so the busiest come first.
TOPICS = (learning, decisions, agents, experience, environments, runs, files, copies, health)

DESCRIPTION = """Temporal-difference learning over HTTP, with the learned tables in SQL.

To try it: make the `commute` agent under **agents**, then post its transitions and read a value
under **learning**."""


def make_app(store: Store, keys: Keys) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
        routing.check_routes(app)
        stop = threading.Event()
        keep_house(store, stop)
        threads = ConcurrencyLimit(store.settings.queue_limit)  # for routes that are not async
        metrics.watch(store, threads)
        yield {"store": store, "keys": keys, "threads": threads}
        stop.set()

    app: FastAPI = FastAPIOffline(title="qstead", redoc_url=None, lifespan=lifespan)
    # `include_router` would put these after /docs, and add a level of matching to each request.
    api_routes = [route for topic in TOPICS for route in topic.router.routes]
    app.router.routes = [*api_routes, *app.router.routes, *dashboard_routes()]
    app.add_exception_handler(HTTPException, problems.no_such_route)
    app.openapi = lambda: _document(app)  # type: ignore[method-assign]
    if not store.settings.api_key:
        app.add_middleware(LocalOnly)
    return app


def _document(app: FastAPI) -> dict[str, Any]:
    """The OpenAPI document, with our errors in place of FastAPI's."""
    if not app.openapi_schema:
        document = get_openapi(
            title=app.title,
            version=version("qstead"),
            description=DESCRIPTION,
            routes=app.routes,
            separate_input_output_schemas=False,
        )
        schemas = document["components"]["schemas"]
        del schemas["HTTPValidationError"], schemas["ValidationError"]
        schemas["Problem"] = Problem.model_json_schema()
        content = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
        for operations in document["paths"].values():
            for operation in operations.values():
                operation["responses"].pop("422", None)
                operation["responses"]["4XX"] = {"description": "Refused", "content": content}
                operation["responses"]["503"] = {"description": "Try again", "content": content}
        app.openapi_schema = document
    return app.openapi_schema
