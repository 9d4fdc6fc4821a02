"""A cache that is bounded in bytes."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Cache(Generic[Value]):
    """Past its bound, it drops what was used longest ago."""

    def __init__(self, bound: int) -> None:
        self.bound, self.size = bound, 0
        self._items: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            if key not in self._items:
                return None
            self._items.move_to_end(key)
            return self._items[key][0]

    def take(self, key: Hashable) -> Value | None:
        """Remove a value that is about to change. If the change fails, it never comes back."""
        with self._lock:
            value, size = self._items.pop(key, (None, 0))
            self.size -= size
            return value

    def put(self, key: Hashable, value: Value, size: int) -> None:
        with self._lock:
            self.size -= self._items.pop(key, (None, 0))[1]
            if size <= self.bound:
                self._items[key] = value, size
                self.size += size
            while self.size > self.bound:
                self.size -= self._items.popitem(last=False)[1][1]
