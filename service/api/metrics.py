"""What /metrics shows."""

from contextlib import suppress
from functools import cache

from prometheus_client import Gauge, Histogram

from service.errors import Unavailable
from service.runtime.concurrency import ConcurrencyLimit
from service.runtime.store import Store
from service.storage import decisions

_REQUESTS = Histogram(
    "qstead_request_seconds",
    "Time from a request's headers to its reply.",
    ["method", "route", "status"],
    buckets=(0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10),
)
_CACHE = Gauge("qstead_cache_bytes", "Memory that cached tables take.")
_WAITING = Gauge("qstead_waiting_requests", "Requests that wait for the database.", ["kind"])
_DECISIONS = Gauge(
    "qstead_decisions", "Decisions of all agents: those pending, and all that expired.", ["status"]
)


def count_decisions(store: Store) -> None:
    """While the database is out of reach, the last counts stand."""
    with suppress(Unavailable), store.database.connect() as connection:
        pending, expired = decisions.counts(connection)
        _DECISIONS.labels("pending").set(pending)
        _DECISIONS.labels("expired").set(expired)


@cache
def requests(method: str, route: str, status: int) -> Histogram:
    return _REQUESTS.labels(method, route, status)


def watch(store: Store, threads: ConcurrencyLimit) -> None:
    writes = [lane.limit for lane in store.writer.lanes]
    _CACHE.set_function(lambda: store.cache.size)
    _WAITING.labels("read").set_function(lambda: store.reader.lane.limit.waiting)
    _WAITING.labels("write").set_function(lambda: sum(limit.waiting for limit in writes))
    _WAITING.labels("other").set_function(lambda: threads.waiting)
