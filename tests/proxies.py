"""A proxy that misbehaves on cue, for testing retries."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import httpx

LOSE_REPLY = "lose the reply"  # The server gets the request, and the client hears nothing.


class Seen(NamedTuple):
    key: str | None
    body: bytes


class FlakyProxy(ThreadingHTTPServer):
    """Each request meets the next of `faults`: `LOSE_REPLY`, or a status and headers to answer."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.upstream = httpx.Client(base_url=upstream, timeout=None, trust_env=False)
        self.faults, self.seen = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.upstream.close()


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.seen.append(Seen(self.headers["Idempotency-Key"], body))
        fault = proxy.faults.pop(0) if proxy.faults else None
        if isinstance(fault, tuple):
            self.answer(*fault, b"<html>Not now</html>")
            return
        reply = proxy.upstream.request(
            self.command, self.path, content=body, headers=dict(self.headers)
        )
        if fault != LOSE_REPLY:
            kind = {"Content-Type": reply.headers.get("Content-Type", "")}
            self.answer(reply.status_code, kind, reply.content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def answer(self, status, headers, body):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
