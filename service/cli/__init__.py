"""The `qstead` command. Only the commands that serve import the numerics, and only when run."""

import click

from service.cli import serving


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="qstead")
def main() -> None:
    """Temporal-difference learning over HTTP, with the learned tables in SQL."""


for command in serving.COMMANDS:
    main.add_command(command)
