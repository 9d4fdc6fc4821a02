"""The bound on a queue of requests."""

from service.errors import Unavailable


class ConcurrencyLimit:
    """Counts the requests inside it, and refuses one too many. Only for the event loop's thread."""

    def __init__(self, limit: int) -> None:
        self._limit, self.waiting = limit, 0

    def __enter__(self) -> None:
        if self.waiting >= self._limit:
            raise Unavailable("the server has too many requests waiting; try again shortly")
        self.waiting += 1

    def __exit__(self, *_: object) -> None:
        self.waiting -= 1
