"""The `separatrix` command. Each command imports what it needs, so that `--help` is instant."""

import gc
import os
import sys
from typing import Annotated

import typer

from separatrix.cli import (
    doubting,
    exporting,
    feedback,
    managing,
    operating,
    predicting,
    storing,
    training,
)
from separatrix.cli.common import CommandError
from separatrix.cli.output import note

_HINTS = {
    "unauthorized": "; this command takes it from SEPARATRIX_ADMIN_KEY or SEPARATRIX_PREDICT_KEY",
    "unreachable": " (--url says where the service is)",
}

cli = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (training, predicting, managing, exporting, doubting, feedback, storing, operating):
    cli.add_typer(module.commands)


@cli.callback()
def _before(
    context: typer.Context,
    url: Annotated[str | None, typer.Option(help="Where the service is.")] = None,
) -> None:
    """A table in, a classifier behind an API out.

    Keys come from SEPARATRIX_ADMIN_KEY and SEPARATRIX_PREDICT_KEY.
    """
    if url:
        os.environ["SEPARATRIX_URL"] = url
    if context.invoked_subcommand != "serve":
        gc.enable()


def main() -> None:
    # Collecting during imports slows a start by a tenth. For `serve`, `app.main` turns it back on.
    gc.disable()
    try:
        cli()
    except Exception as error:
        from separatrix.models.errors import SeparatrixError

        if not isinstance(error, CommandError | OSError | SeparatrixError):
            raise
        sys.stdout.flush()
        note(f"separatrix: {error}{_HINTS.get(getattr(error, 'code', ''), '')}")
        sys.exit(1)
