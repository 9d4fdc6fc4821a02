"""The export command: a table or a whole agent comes out."""

import sys
from pathlib import Path
from typing import Any

import click

from service.cli import terminal
from service.cli.remote import Remote, command

FORMATS = ("csv", "json", "parquet", "zip")
STDOUT = ("-", "/dev/stdout", "/dev/fd/1")  # These may lead to a file that is not ours to replace.


@command("export")
@click.argument("name")
@click.argument("file", default="-")
@click.option("--format", type=click.Choice(FORMATS), help="By default, as FILE's name ends.")
@click.option("--wide", is_flag=True, help="CSV: a column for each action.")
def export(remote: Remote, name: str, file: str, format: Any, wide: bool) -> None:
    """Save an agent's table, or as a .zip the whole agent.

    With no FILE, the table goes to stdout as CSV. A file is replaced only by a complete export.
    """
    from service.client.files import replacing

    to_stdout = file in STDOUT
    if format is None and to_stdout:
        format = "json" if remote.as_json and not wide else "csv"
    elif format is None:
        format = Path(file).suffix.lower().removeprefix(".")
    if format not in FORMATS:
        suffixes = ", ".join(f".{known}" for known in FORMATS)
        raise click.ClickException(f"end FILE with {suffixes}, or give --format")
    if wide and format != "csv":
        raise click.ClickException("--wide is only for CSV")
    on_screen = to_stdout and sys.stdout.isatty()
    if on_screen and format in ("parquet", "zip"):
        raise click.ClickException(f"{format} is not text; name a FILE")

    agent = remote.client.agent(name)
    data = agent.export_archive() if format == "zip" else agent.export_table(format, wide=wide)
    if on_screen:
        for line in data.decode().splitlines():
            terminal.say(line)
    elif to_stdout:
        click.echo(data, nl=False)
    else:
        try:
            with replacing(Path(file)) as destination:
                destination.write(data)
        except OSError as error:
            raise click.ClickException(f"cannot write {file}: {error.strerror}") from None
        saved = {"file": file, "format": format, "bytes": len(data)}
        remote.show(saved, lambda _: terminal.say(f"Wrote {len(data):,} bytes to {file}."))


COMMANDS = (export,)
