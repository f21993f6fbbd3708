"""The `separatrix` command. Each command imports what it needs, so that `--help` is instant."""

import typer

from app.cli import operating

cli = typer.Typer(
    help="A table in, a classifier behind an API out.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
cli.add_typer(operating.commands)


def main() -> None:
    cli()
