"""The journal as a file."""

from collections.abc import Iterator

from service.errors import Invalid
from service.formats import journal_writer
from service.journal.view import JournalView, in_times
from service.runtime.store import Store
from service.schemas.experience import ExperienceQuery


def export(store: Store, name: str, query: ExperienceQuery) -> tuple[Iterator[bytes], int]:
    """The file in chunks, and the agent's version. Nothing is read until the first is asked for."""
    view = JournalView.of(store.database, name)
    view.check_has_versions(query)
    first, last = view.versions_in(query)
    if not view.is_whole(first, last):
        through = view.agent_row.trimmed_through
        detail = f"the journal is trimmed, and lacks live experience up to version {through}"
        raise Invalid(f"{detail}; add from_version={through + 1} for the rest", "from_version")
    batches = (in_times(transitions, query) for transitions in view.experience(first, last))
    return journal_writer.write(batches, view.spec, query.format), view.agent_row.version
