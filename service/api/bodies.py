"""Reading a request's body within its limit: JSON into memory, or a file onto disk."""

import gc
import hashlib
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from starlette.requests import ClientDisconnect, Request

from service.errors import TooLarge, Unavailable
from service.schemas import limits

MAX_BYTES_IN_MEMORY = 128 * 2**20  # of JSON, over all requests

_bytes_in_memory = 0  # Only the event loop's thread touches it.


async def read(request: Request, content_length: int, cleanup: ExitStack) -> bytes:
    """The whole body. It counts against MAX_BYTES_IN_MEMORY until `cleanup` closes."""
    global _bytes_in_memory
    chunks: list[bytes] = []
    cleanup.callback(_release, chunks)
    async for chunk in _stream(request, content_length, limits.JSON_BYTES):
        chunks.append(chunk)
        _bytes_in_memory += len(chunk)
        # A body that comes in one chunk is small, and is never refused for the sake of large ones.
        if _bytes_in_memory > MAX_BYTES_IN_MEMORY and len(chunks) > 1:
            raise Unavailable("the server holds too many large requests; try again shortly")
    return b"".join(chunks)


def _release(chunks: list[bytes]) -> None:
    global _bytes_in_memory
    _bytes_in_memory -= sum(map(len, chunks))


def parse_json(adapter: TypeAdapter[Any], body: bytes) -> Any:
    """An empty body is an empty object."""
    gc.disable()  # With many arrays in the body, collecting would take as long as parsing.
    try:
        return adapter.validate_json(body or b"{}")
    finally:
        gc.enable()


async def save(request: Request, content_length: int, cleanup: ExitStack) -> tuple[Path, str]:
    """The body as a file that lasts until `cleanup` closes, and its SHA-256 digest."""
    digest = hashlib.sha256()
    try:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="qstead-"))
        path = Path(folder, "body")
        with path.open("wb") as file:
            async for chunk in _stream(request, content_length, limits.FILE_BYTES):
                digest.update(chunk)
                file.write(chunk)
    except OSError as error:
        raise Unavailable(f"the server cannot hold the file: {error.strerror}") from error
    return path, digest.hexdigest()


async def _stream(request: Request, content_length: int, limit: int) -> AsyncIterator[bytes]:
    if content_length > limit:
        raise _too_large(limit)
    size = 0
    while True:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunk = message.get("body", b"")
        size += len(chunk)
        if size > limit:  # A chunked body declares no length.
            raise _too_large(limit)
        yield chunk
        if not message.get("more_body", False):
            return


def _too_large(limit: int) -> TooLarge:
    return TooLarge(f"is past the limit of {limit // 2**20} MiB; send it in parts", "body")
