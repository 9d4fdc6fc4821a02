"""Logs in, tables in and out, and agents from `.fis` files."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, Literal, TypeVar

from fastapi import Query
from starlette.responses import Response

from service.agents import lifecycle, tables
from service.api import routing
from service.api.routing import AgentName, Call, Id, Limit, takes_file
from service.experience import imports
from service.formats.fis import FIS_BYTES, read_fis
from service.runtime.concurrency import ConcurrencyLimit
from service.schemas import limits
from service.schemas.agents import AgentInfo, AgentOptions
from service.schemas.common import NAME_PATTERN, Page
from service.schemas.imports import (
    Decimal,
    ImportOptions,
    ImportReport,
    ListedImport,
    LoadedTable,
    TableDocument,
    TableFormat,
)

router = routing.router("files")

Result = TypeVar("Result")
Replace = Annotated[bool, Query(description="Give up what was learned online, after a snapshot.")]

MEDIA_TYPES = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}

# Files queue for these two threads, which bounds their memory and leaves the others free.
_WORKERS, _QUEUE = ThreadPoolExecutor(2, "files"), ConcurrencyLimit(limits.FILES_WAITING)


async def in_turn(work: Callable[..., Result], *arguments: Any) -> Result:
    with _QUEUE:
        return await asyncio.wrap_future(_WORKERS.submit(work, *arguments))


@router.post(
    "/agents/{name}/imports",
    response_model=ImportReport,
    openapi_extra=takes_file("A log: CSV, TSV, JSON Lines or Parquet, gzipped or not."),
)
async def import_log(
    call: Call, name: AgentName, options: Annotated[ImportOptions, Query()]
) -> object:
    """Learn from a file, all or nothing. The same file, read in the same way, counts once."""
    return await in_turn(imports.add, call.store, name, call.file, options, call.key)


@router.get("/agents/{name}/imports", response_model=Page[ListedImport])
def list_imports(
    call: Call, name: AgentName, cursor: Annotated[int, Query(ge=0)] = 0, limit: Limit = 100
) -> object:
    """Oldest first."""
    return imports.listed(call.store, name, cursor, limit)


@router.delete("/agents/{name}/imports/{id}", status_code=204, response_model=None)
async def delete_import(call: Call, name: AgentName, id: Id, replace: Replace = False) -> object:
    """The other imports are fitted again. Of a replay, only the record goes."""
    return await in_turn(imports.delete, call.store, name, id, replace, call.key)


@router.get(
    "/agents/{name}/table",
    response_model=TableDocument,
    responses={200: {"content": {kind: {} for kind in MEDIA_TYPES.values()}}},
)
async def export_table(
    call: Call,
    name: AgentName,
    format: TableFormat = "json",
    layout: Annotated[Literal["long", "wide"], Query(description="`wide` is for CSV.")] = "long",
) -> Response:
    """One consistent version, which the header Qstead-Version names."""
    data, version = await in_turn(tables.export, call.store, name, format, layout == "wide")
    headers = {"Qstead-Version": str(version)}
    if format != "json":
        headers["Content-Disposition"] = f'attachment; filename="{name}.{format}"'
    return Response(data, headers=headers, media_type=MEDIA_TYPES[format])


@router.put(
    "/agents/{name}/table",
    response_model=LoadedTable,
    openapi_extra=takes_file("What GET gave, in any format, or a pandas Q-table."),
)
async def load_table(
    call: Call,
    name: AgentName,
    decimal: Decimal | None = None,
    tried_only: Annotated[bool | None, Query(description="Learn from tried actions only.")] = None,
    format: Annotated[
        TableFormat | None,
        Query(description="Not needed: the file shows it."),
    ] = None,
) -> object:
    """Replace all that the agent has learned. Its settings stay; pending decisions are void."""
    return await in_turn(tables.load, call.store, name, call.file, decimal, tried_only, call.key)


@router.post(
    "/agents/from-fis",
    status_code=201,
    response_model=AgentInfo,
    openapi_extra=takes_file("A Sugeno rule base in MATLAB's .fis format."),
)
def create_agent_from_fis(call: Call, name: Annotated[str, Query(pattern=NAME_PATTERN)]) -> object:
    """An fql agent that blends as the file does, until it learns better."""
    with call.file.open("rb") as file:
        settings = read_fis(file.read(FIS_BYTES + 1))
    return lifecycle.create(call.store, name, AgentOptions(algorithm="fql", **settings), call.key)
