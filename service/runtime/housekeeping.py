"""Pruning old idempotency keys and decisions, so that storage stays bounded."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from service.errors import Unavailable
from service.runtime.store import Store
from service.schemas import limits
from service.storage import decisions, receipts

log = logging.getLogger(__name__)

BITE = 5_000  # rows in one transaction


def keep_house(store: Store, stop: threading.Event) -> None:
    while not stop.wait(min(30, store.settings.retention / 2)):
        try:
            with suppress(Unavailable):
                prune(store)
        except Exception:
            log.exception("Pruning failed")


def prune(store: Store) -> None:
    before = time.time() - store.settings.retention
    _in_bites(store, partial(receipts.prune, before=before))
    _in_bites(store, partial(decisions.prune, before=before))
    with store.database.connect() as connection:
        crowded = decisions.crowded(connection, limits.DECISIONS)
    for agent_id, last in crowded:
        _in_bites(store, partial(decisions.drop_oldest, agent_id=agent_id, last=last))


def _in_bites(store: Store, delete: Callable[..., int]) -> None:
    deleted = BITE
    while deleted == BITE:
        with store.database.write() as connection:
            deleted = delete(connection, limit=BITE)
