"""The commands that show a version's held-out predictions, and correct its training labels."""

import sys
from typing import Annotated

import typer

from separatrix.cli.common import (
    DEFAULT_URL,
    AsJson,
    OutputFile,
    Url,
    VersionOption,
    connect,
    pairs,
)
from separatrix.cli.output import note, plain, print_json, print_table, say

commands = typer.Typer()


@commands.command()
def held_out(
    name: str,
    version: VersionOption = None,
    output: OutputFile = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Write each training row's held-out prediction, as CSV."""
    content = connect(url).download_held_out(name, version)
    if output:
        output.write_bytes(content)
    elif sys.stdout.isatty():
        print("\n".join(map(plain, content.decode().splitlines())))
    else:
        sys.stdout.buffer.write(content)


@commands.command()
def suspects(
    name: str,
    version: VersionOption = None,
    limit: Annotated[int, typer.Option(min=1, help="How many to list.")] = 20,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List the training rows whose label is most likely wrong."""
    found = connect(url).suspects(name, version, limit=limit)
    if as_json:
        return print_json(found)
    if not found.rows:
        return say("Every held-out row got its own label as the likeliest")
    heading = ["row", *found.rows[0].ids, "label", "suggested", "probability", "corrected"]
    rows = (
        [r.row, *r.ids.values(), r.label, r.suggested, r.probability, r.corrected]
        for r in found.rows
    )
    return print_table(heading, rows)


@commands.command()
def correct(
    name: str,
    labels: Annotated[list[str], typer.Argument(help="ROW=LABEL, or ROW= to take one back.")],
    version: VersionOption = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Correct training rows' labels, for the next retraining."""
    given = pairs(labels)
    if wrong := [row for row in given if not row.isdecimal()]:
        raise typer.BadParameter(f"{wrong[0]!r} is no row number; `suspects` lists them")
    by_row = {int(row): label or None for row, label in given.items()}
    reply = connect(url).correct(name, by_row, version=version)
    for label in reply.new_classes:
        note(f"warning: {label} is a new class")
    say(f"Corrected labels for the next retraining of {name}: {reply.corrections:,}")
