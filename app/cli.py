"""The `separatrix` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

cli = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None)


@cli.callback()
def _about() -> None:
    """A table in, a classifier behind an API out."""


@cli.command()
def serve(
    host: Annotated[str | None, typer.Option(help="[default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(help="[default: 8000]")] = None,
    workers: Annotated[int | None, typer.Option(help="[default: 1]")] = None,
    data_dir: Annotated[Path | None, typer.Option(help="[default: ./data]")] = None,
) -> None:
    """Run the service."""
    from app import server
    from app.errors import StartupError

    given = {"host": host, "port": port, "workers": workers, "data_dir": data_dir}
    try:
        server.serve(**{name: value for name, value in given.items() if value is not None})
    except StartupError as error:
        sys.exit(f"separatrix: {error}")


def main() -> None:
    cli()
