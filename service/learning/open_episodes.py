"""Episodes that have not ended, each with what it needs to pass later rewards back."""

import zlib
from collections.abc import Callable, Iterable, Mapping

from service.learning.jit import Arrays

MOST = 120_000
GROUPS = 32_768
ABANDONED_AFTER = 4  # times MOST updates with no word of an episode

Fetch = Callable[[list[int]], Mapping[str, Arrays | None]]  # the stored episodes of some groups


def group_of(episode: str) -> int:
    return zlib.crc32(episode.encode()) % GROUPS


class OpenEpisodes:
    """Episodes fall into small groups by a hash of their names. A group is fetched when needed.

    Past the limit, a new episode displaces one of its own group: one that looks abandoned, or else
    the last in a fixed order. So when too many take turns, most places stay with the same episodes,
    which get their whole credit. Displacing the longest idle would always hit the next in turn.
    """

    def __init__(self, count: int, known: Mapping[str, Arrays | None]) -> None:
        """Of the `count` that there are, either all are `known`, or `fetch` must be set."""
        self.count = count
        self.fetch: Fetch | None = None
        self._groups: dict[int, dict[str, Arrays]] = {}
        self.held = 0  # in memory
        self._changed: set[str] = set()
        self.hold(known)

    def prefetch(self, episodes: Iterable[str]) -> None:
        if self.held < self.count:
            self._load(set(map(group_of, episodes)))

    def take(self, episode: str, updates: int) -> Arrays | None:
        """Remove an episode that is about to go on. For one that is new, make room."""
        if (found := self._pop(episode)) is None and self.count >= MOST:
            self._displace(group_of(episode), updates)
        return found

    def put(self, episode: str, arrays: Arrays) -> None:
        """`arrays["updated"]` is the number of updates when it was last heard of."""
        self._group(group_of(episode))[episode] = arrays
        self.count += 1
        self.held += 1
        self._changed.add(episode)

    def take_changes(self) -> dict[str, Arrays | None]:
        """Those that have changed since the last call, and None for those that have gone."""
        changed, self._changed = self._changed, set()
        return {episode: self._groups[group_of(episode)].get(episode) for episode in changed}

    def unload(self) -> None:
        """Once the changes are stored."""
        self._groups, self.held = {}, 0

    def _pop(self, episode: str) -> Arrays | None:
        found = self._group(group_of(episode)).pop(episode, None)
        if found is not None:
            self.count -= 1
            self.held -= 1
            self._changed.add(episode)
        return found

    def _displace(self, number: int, updates: int) -> None:
        while not (group := self._group(number)):
            number = (number + 1) % GROUPS
        last_heard, idlest = min((int(kept["updated"][0]), name) for name, kept in group.items())
        if updates - last_heard > ABANDONED_AFTER * MOST:
            self._pop(idlest)
        else:
            self._pop(max(group, key=lambda name: (zlib.crc32(name.encode()), name)))

    def _group(self, number: int) -> dict[str, Arrays]:
        if number not in self._groups:
            self._load({number})
        return self._groups[number]

    def _load(self, numbers: set[int]) -> None:
        missing = sorted(number for number in numbers if number not in self._groups)
        if missing and self.held < self.count:
            assert self.fetch, "a partly loaded agent is used only while its row is locked"
            self.hold(self.fetch(missing))
        for number in missing:
            self._groups.setdefault(number, {})

    def hold(self, episodes: Mapping[str, Arrays | None]) -> None:
        for episode, arrays in episodes.items():
            if arrays is not None:
                self._groups.setdefault(group_of(episode), {})[episode] = arrays
                self.held += 1
