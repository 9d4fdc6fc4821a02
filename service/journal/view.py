"""Reading an agent's journal as it was at one version, a few blocks at a time."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Self

import numpy as np
import sqlalchemy as sa

from service.errors import Conflict, Invalid
from service.formats import packed_transitions
from service.formats.provenance import Provenance, covers
from service.journal import blocks
from service.learning.transitions import Transitions, concatenate
from service.schemas.experience import Span
from service.schemas.imports import Import
from service.spec.agent_spec import AgentSpec
from service.storage import agents, checkpoints, journal
from service.storage.agents import AgentRow
from service.storage.database import Database
from service.storage.journal import Block

PAGE_BLOCKS, PAGE_TRANSITIONS = 500, 200_000
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)

Begin = Callable[[], AbstractContextManager[sa.Connection]]  # a transaction in which to read


class VersionConflict(Conflict):
    """Another request has changed what a result was being made from."""

    def __init__(self) -> None:
        super().__init__("the agent's journal was changed meanwhile; try again")


@dataclass(frozen=True)
class JournalView:
    """It holds no transaction open. What the agent learns later is not part of it."""

    begin: Begin
    agent_row: AgentRow
    spec: AgentSpec
    provenance: Provenance
    imports: dict[int, Import]  # by the version that each made
    updates: int  # the transitions that the table has learned
    unjournalled: int  # those of them that never were in the journal

    @classmethod
    def of(cls, database: Database, name: str) -> Self:
        with database.read() as connection:
            view = cls.within(connection, agents.get(connection, name))
        return replace(view, begin=database.read)

    @classmethod
    def within(cls, connection: sa.Connection, agent_row: AgentRow) -> Self:
        """For use within this transaction only."""
        counters, _ = agents.counters(connection, agent_row.id)
        return cls(
            lambda: nullcontext(connection),
            agent_row,
            AgentSpec(agents.config(connection, agent_row.id)),
            Provenance.among(checkpoints.read_attachments(connection, agent_row.id)),
            journal.imports(connection, agent_row.id),
            counters["updates"],
            counters["updates"] - counters["journalled"],
        )

    @cached_property
    def fit_imports(self) -> dict[int, Import]:
        """Those that a new fit takes."""
        return {
            version: one
            for version, one in self.imports.items()
            if one.method == "fit" and version not in self.provenance.withdrawn
        }

    def is_undone(self, version: int) -> bool:
        return covers(self.provenance.undone, version, version)

    def is_whole(self, first: int, last: int) -> bool:
        """Whether trimming has taken nothing of these versions that is not undone anyway."""
        return covers(self.provenance.undone, first, min(last, self.agent_row.trimmed_through))

    def episode_ids(self, version: int) -> list[str]:
        """An import's."""
        with self.begin() as connection:
            if (data := journal.episode_ids(connection, self.agent_row.id, version)) is None:
                raise VersionConflict
        return packed_transitions.unpack_texts(data)

    def log(self, version: int) -> Transitions:
        """An import's transitions, as they were sent."""
        with self.begin() as connection:
            found = journal.read(connection, self.agent_row.id, version, version)
        if not (found and found[0].data):
            raise VersionConflict
        return blocks.transitions_of(found[0])

    def replaced_episodes(
        self, versions: list[int], newer: list[str]
    ) -> dict[int, set[str] | None]:
        """Of each episode id, only the newest import's rows count.

        For each of some imports, this gives the ids that a later one of them, or `newer`, has too.
        None stands for all of its ids.
        """
        replaced: dict[int, set[str] | None] = {version: set() for version in versions}
        if len(versions) + bool(newer) > 1:
            seen = set(newer)
            for version in reversed(versions):
                ids = self.episode_ids(version)
                common = seen.intersection(ids)
                replaced[version] = None if ids and len(common) == len(ids) else common
                seen.update(ids)
        return replaced

    def experience(
        self, first: int = 1, last: int = journal.LATEST, with_fit_imports: bool = True
    ) -> Iterator[Transitions]:
        """What counts of some versions: nothing that is undone, or that a later import replaces."""
        replaced: dict[int, set[str] | None] = dict.fromkeys(self.fit_imports)
        if with_fit_imports:
            later = [version for version in self.fit_imports if version >= first]
            in_effect = [version for version in later if not self.is_undone(version)]
            replaced |= self.replaced_episodes(in_effect, [])

        def is_wanted(block: Block) -> bool:
            undone = covers(self.provenance.undone, block.first_version, block.last_version)
            return not undone and replaced.get(block.last_version, set()) is not None

        for version, transitions in self._pieces(first, last, is_wanted):
            transitions = blocks.without(transitions, self.provenance.undone)
            transitions = transitions.without_episodes(replaced.get(version) or set())
            if len(transitions):
                yield transitions

    def as_sent(self, first: int = 1, last: int = journal.LATEST) -> Iterator[Transitions]:
        """All that the journal has of some versions."""
        return (transitions for _, transitions in self._pieces(first, last, lambda _: True))

    def check_has_versions(self, span: Span, prefix: str = "") -> None:
        """The next version may be named as the first, to ask for whatever is new."""
        latest = self.agent_row.version
        for name, most in ("from_version", latest + 1), ("to_version", latest):
            if (version := getattr(span, name)) is not None and version > most:
                detail = f"there is no version {version}; the latest is {latest}"
                raise Invalid(detail, prefix + name)

    def versions_in(self, span: Span) -> tuple[int, int]:
        """The first and the last version that may have transitions in a span."""
        first = span.from_version or 1
        last = self.agent_row.version if span.to_version is None else span.to_version
        if not (span.since or span.until):
            return first, last
        since, until = _microseconds(span)
        with self.begin() as connection:
            outlines = journal.outlines(connection, self.agent_row.id, first - 1)
        live = [one for one in outlines if one.last_version > self.agent_row.trimmed_through]
        if live and since >= live[0].first_time:  # Otherwise it reaches into what is trimmed.
            later = [one.first_version for one in outlines if one.last_time >= since]
            first = max(first, later[0] if later else self.agent_row.version + 1)
        earlier = [one.last_version for one in outlines if one.first_time <= until]
        return first, min(last, max(earlier[-1] if earlier else 0, self.agent_row.trimmed_through))

    def _pieces(
        self, first: int, last: int, is_wanted: Callable[[Block], bool]
    ) -> Iterator[tuple[int, Transitions]]:
        """An import by itself, with its version, or some other blocks together, with 0."""
        last, done = min(last, self.agent_row.version), first - 1
        while done < last:
            page, page_end = self._page(done, last, is_wanted)
            outside = [(0, done), (last + 1, journal.LATEST)]
            for version, group in itertools.groupby(page, _import_version):
                transitions = concatenate([blocks.transitions_of(block) for block in group])
                yield version, blocks.without(transitions, outside)
            done = page_end

    def _page(
        self, after: int, last: int, is_wanted: Callable[[Block], bool]
    ) -> tuple[list[Block], int]:
        """The next blocks, and the version up to which they go. They may have been joined since."""
        with self.begin() as connection:
            agent_id = self.agent_row.id
            outlines = journal.outlines(connection, agent_id, after, PAGE_BLOCKS)
            self._check_nothing_is_gone(connection, after, last, outlines)
            outlines = [block for block in outlines if block.first_version <= last]
            if not outlines:
                return [], last

            def is_read(block: Block) -> bool:
                return block.transitions > 0 and is_wanted(block)

            wanted, alike = next(itertools.groupby(outlines, is_read))
            group = list(alike)
            if not wanted:
                return [], group[-1].last_version
            sizes = np.cumsum([block.transitions for block in group])
            end = group[max(int(np.searchsorted(sizes, PAGE_TRANSITIONS)) - 1, 0)].last_version
            return journal.read(connection, agent_id, after + 1, end), end

    def _check_nothing_is_gone(
        self, connection: sa.Connection, after: int, last: int, next_blocks: list[Block]
    ) -> None:
        """Of what is still to be read. The agent or an import may have been deleted, too."""
        now = agents.get(connection, self.agent_row.name)
        is_trimmed = min(now.trimmed_through, last) > max(after, self.agent_row.trimmed_through)
        reach = min(next_blocks[-1].last_version, last) if next_blocks else last
        expected = {version for version in self.fit_imports if after < version <= reach}
        found = {block.last_version for block in next_blocks}
        if now.id != self.agent_row.id or is_trimmed or not expected <= found:
            raise VersionConflict


def in_times(transitions: Transitions, span: Span) -> Transitions:
    if not (span.since or span.until):
        return transitions
    (since, until), times = _microseconds(span), transitions.column("time")
    return transitions.take((times >= since) & (times <= until))


def time_of(microseconds: int) -> datetime:
    return EPOCH + microseconds * MICROSECOND


def _microseconds(span: Span) -> tuple[int, int]:
    since = (span.since - EPOCH) // MICROSECOND if span.since else 0
    return since, (span.until - EPOCH) // MICROSECOND if span.until else 2**62


def _import_version(block: Block) -> int:
    return block.last_version if block.record else 0
