"""The import command: a log, a table, a rule base or a whole agent goes in."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from service.cli import reading, terminal
from service.cli.remote import Remote, command, given, new_agent_options, options
from service.errors import Invalid, TooLarge

if TYPE_CHECKING:
    from service.client import Agent
    from service.client.connection import Progress
    from service.client.shapes import ImportReport, LoadedTable

_KINDS = {".zip": "agent", ".fis": "fis"}  # Any other file is taken for a log.
_TABLE_OPTIONS = {"decimal", "algorithm", "settings"}

_COLUMNS = {
    "--state": "The state. Several, as a,b, make one.",
    "--action": "The action.",
    "--reward": "The reward.",
    "--cost": "The negative of the reward.",
    "--next-state": "By default, the state of the episode's next row.",
    "--next-action": "For sarsa.",
    "--terminated": "Whether the episode reached its end.",
    "--truncated": "Whether it was cut short.",
    "--episode": "The episode's id.",
    "--order-by": "What orders an episode's rows.",
}
_log_options = options(
    *(click.option(name, metavar="COLUMN", help=text) for name, text in _COLUMNS.items()),
    click.option("--rewards", metavar="LIST", help="For reaching states, as paid:1,churned:-5."),
    click.option("--terminal", metavar="LIST", help="The states that end an episode."),
    click.option("--continuing", is_flag=True, default=None, help="A last row is no end."),
    click.option("--decimal", type=click.Choice(["point", "comma"]), help="If it is in doubt."),
    click.option("--day-first/--month-first", default=None, help="If dates are in doubt."),
    click.option("--method", type=click.Choice(["fit", "replay"]), help="fit by default."),
    click.option("--dry-run", is_flag=True, default=None, help="Only show how it is understood."),
    click.option("--replace", is_flag=True, default=None, help="Fit over online learning."),
)


@command("import")
@click.argument("name")
@click.argument("file")
@click.option(
    "--as",
    "kind",
    type=click.Choice(["log", "table", "agent", "fis"]),
    help="By default a .zip is an agent, a .fis a rule base, and anything else a log.",
)
@_log_options
@new_agent_options
def import_(remote: Remote, name: str, file: str, kind: str | None, **chosen: Any) -> None:
    """Learn from a log, or load a table or a whole agent.

    FILE may be - for stdin. In a log, a column that has its option's name needs no option. A table
    replaces all that the agent has learned.
    """
    kind = kind or _KINDS.get(Path(file).suffix.lower(), "log")
    source = sys.stdin.buffer if file == "-" else file
    chosen = given(**chosen | {"settings": chosen["settings"] or None})
    if kind != "log" and (spare := chosen.keys() - (_TABLE_OPTIONS if kind == "table" else ())):
        option = min(spare).replace("_", "-").replace("settings", "set")
        raise click.ClickException(f"--{option} does not go with --as {kind}")

    if kind in ("agent", "fis"):
        client = remote.client
        create = client.create_from_fis if kind == "fis" else client.create_from_archive
        with _uploading() as progress:
            agent = create(name, source, progress=progress)
        remote.show(agent.info(), reading.show_agent)
        return

    wanted = given(algorithm=chosen.pop("algorithm", None)) | chosen.pop("settings", {})
    with _target(remote, name, wanted, keep=not chosen.get("dry_run")) as agent:
        send = agent.import_log if kind == "log" else agent.load_table
        with _uploading() as progress:
            reply: Any = send(source, progress=progress, **chosen)
    remote.show(reply, _show_report if kind == "log" else _show_loaded)


@contextmanager
def _target(remote: Remote, name: str, wanted: dict[str, Any], keep: bool) -> Iterator["Agent"]:
    """An agent that was made for a dry run, or for a file that is refused, is not kept."""
    if agent := remote.existing(name, wanted):
        yield agent
        return
    if "algorithm" not in wanted:
        raise click.ClickException("there is no such agent; a new one needs --algorithm NAME")
    agent = remote.client.create(name, **wanted)
    try:
        yield agent
    except (Invalid, TooLarge, OSError):
        keep = False
        raise
    finally:
        if not keep:
            agent.delete()


@contextmanager
def _uploading() -> Iterator["Progress"]:
    from rich.filesize import decimal

    bar = terminal.progress_bar()
    sending = bar.add_task("Sending", total=None, note="")
    waiting = bar.add_task("Reading", total=None, note="on the server", visible=False)

    def update(sent: int, size: int) -> None:
        note = f"{decimal(sent)} of {decimal(size)}"
        bar.update(sending, completed=sent, total=size, note=note, visible=sent < size)
        bar.update(waiting, visible=sent == size)

    with bar:
        yield update


def _show_report(report: "ImportReport") -> None:
    counts: dict[str, Any] = dict(report)
    parts = (f"{part}={','.join(columns)}" for part, columns in report["mapping"].items())
    terminal.facts(
        {"format": report["format"], "columns": " ".join(parts)}
        | {name: counts[name] for name in ("rows", "transitions", "episodes", "states")}
        | {name: counts[name] or None for name in ("terminated", "truncated", "known_episodes")}
        | {"snapshot": report["snapshot"]}
    )
    terminal.say()
    if report["dry_run"]:
        terminal.table(
            {
                name: one if name == "reward" or one is None else terminal.verbatim(one)
                for name, one in transition.items()
            }
            for transition in report["preview"]
        )
        terminal.say()
        terminal.say("A dry run: nothing was learned.")
    elif report["duplicate"]:
        refit = f" Fitted again; now version {report['version']}." if report["fitted"] else ""
        terminal.say(f"This file was imported before, and counts once.{refit}")
    else:
        verb = "Fitted" if report["method"] == "fit" else "Replayed"
        terminal.say(f"{verb} {report['applied']:,} transitions; now version {report['version']}.")
    for warning in report["warnings"]:
        terminal.say(f"Warning: {warning}", err=True)


def _show_loaded(table: "LoadedTable") -> None:
    size = f"{table['cells']:,} values of {table['states']:,} states"
    terminal.say(f"Loaded {size}; now version {table['version']}.")


COMMANDS = (import_,)
