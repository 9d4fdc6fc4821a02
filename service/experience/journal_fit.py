"""The fit of an agent's journal: its fitted imports, and any live experience pooled with them."""

from typing import NamedTuple

from service.agents.tables import SeenAgent
from service.errors import TooLarge
from service.experience import fitting
from service.formats.provenance import Fit
from service.formats.sheet import ROWS
from service.journal.adapting import adapted
from service.journal.view import JournalView
from service.learning.checkpoint import Checkpoint
from service.learning.transitions import Transitions
from service.runtime.store import Store


class FitResult(NamedTuple):
    checkpoint: Checkpoint
    fit: Fit
    warnings: list[str]


def fit_journal(
    store: Store,
    view: JournalView,
    versions: list[int],
    live_through: int,
    new: tuple[str, Transitions] | None = None,
) -> FitResult:
    """Of the imports of these versions, the live experience up to one, and a `new` id and log."""
    logs: list[Transitions] = []

    def add(log: Transitions) -> int:
        log = adapted(log, view.spec, view.provenance.picks_after)
        logs.append(log.with_columns(version=None, time=None, source=None, decision=None))
        if sum(map(len, logs)) > ROWS:
            raise TooLarge(f"a fit takes up to {ROWS:,} transitions; delete old imports")
        return len(log)

    used = {}
    for version, ids in view.replaced_episodes(versions, new[1].episode_ids if new else []).items():
        count = 0 if ids is None else add(view.log(version).without_episodes(ids))
        used[view.imports[version].id] = count
    if new:
        used[new[0]] = add(new[1])
    live = sum(map(add, view.experience(last=live_through, with_fit_imports=False)))

    config, warnings = view.spec.config, list[str]()
    checkpoint = fitting.fit(SeenAgent.with_spec(store, view.agent_row, view.spec), logs, warnings)
    checkpoint.counters["journalled"] = checkpoint.counters["updates"]
    fit = Fit(
        gamma=config.gamma, caution=config.caution, used=used, live_through=live_through, live=live
    )
    return FitResult(checkpoint, fit, warnings)
