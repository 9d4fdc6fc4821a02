"""Telling a user how a log was understood."""

import hashlib
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from service.formats.logs import Reading
from service.journal.view import JournalView
from service.learning.transitions import REQUIRED, Transitions
from service.schemas.imports import Import, ImportOptions, ImportReport, LoggedTransition
from service.spec.agent_spec import AgentSpec

PREVIEW = 10
FILE_PART = 10  # An id begins with so many digits of its file's digest.


def describe(reading: Reading, options: ImportOptions, view: JournalView) -> ImportReport:
    """The report before anything is learned."""
    log = reading.log
    way = hashlib.sha256(f"{options.method} {reading.log_digest}".encode()).hexdigest()
    return ImportReport(
        id=reading.file_digest[:FILE_PART] + way[:14],
        method=options.method,
        format=reading.format,
        mapping=reading.mapping,
        rows=reading.rows,
        transitions=len(log),
        episodes=len(log.episode_ids),
        created_at=datetime.now(UTC),
        version=view.agent_row.version,
        dry_run=options.dry_run,
        duplicate=False,
        columns=reading.columns,
        states=len(log.labels) or None,
        terminated=int(log.terminated.sum()),
        truncated=int(log.truncated.sum()),
        known_episodes=0,
        warnings=list(reading.warnings),
        next_step=_next_step(options, view),
        preview=_preview(log, view.spec),
    )


def _next_step(options: ImportOptions, view: JournalView) -> str | None:
    if options.dry_run or view.spec.predicts or view.spec.blends:
        return None
    name = view.agent_row.name
    return (
        "Before acting on its recommendations, see whether they would be better: "
        f"`qstead estimate {name}`, or POST /v1/agents/{name}/estimate"
    )


def warn(report: ImportReport, earlier: Iterable[Import], shortened: int) -> None:
    """Of what a new import does to earlier ones that its sender may not have meant."""
    twins = [one.id for one in earlier if one.id[:FILE_PART] == report.id[:FILE_PART]]
    if twins and not 0 < report.episodes == report.known_episodes:
        report.warnings.append(
            f"this file was read in another way before, and both readings count; "
            f"if this one corrects that, delete the import {twins[-1]}"
        )
    if shortened:
        report.warnings.append(
            f"{shortened:,} episodes are shorter than the ones that they replace; "
            "a file must hold all the rows of each of its episodes, not just the new ones"
        )


def _preview(log: Transitions, spec: AgentSpec) -> list[LoggedTransition]:
    def shown(state: Any) -> Any:
        return log.labels[state] if log.labels else state

    columns = (getattr(log, name)[:PREVIEW].tolist() for name in ("episode", *REQUIRED))
    rows = zip(*columns, strict=True)
    return [
        LoggedTransition(
            episode=log.episode_ids[episode] if episode >= 0 else None,
            state=shown(state),
            action=None if spec.predicts else spec.actions.declared[action],
            reward=reward,
            next_state=None if terminated else shown(next_state),
            terminated=terminated,
            truncated=truncated,
        )
        for episode, state, action, reward, next_state, _, terminated, truncated in rows
    ]
