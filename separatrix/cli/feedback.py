"""The commands for a model's log, its outcomes, its performance and its review queue."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from separatrix.cli.common import DEFAULT_URL, AsJson, CommandError, Url, connect, with_flags_of
from separatrix.cli.output import (
    minute,
    print_json,
    print_listing,
    print_table,
    print_warnings,
    say,
)

commands = typer.Typer()

Key = Annotated[str | None, typer.Option(help="A value of the model's key column.")]


@commands.command(cls=with_flags_of("separatrix.schemas.feedback:LogOptions"))
def log(
    context: typer.Context,
    name: str,
    on: Annotated[
        bool | None, typer.Option("--on/--off", help="Turn it on, or turn it off and erase it.")
    ] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Show a model's log of predictions, or turn it on or off."""
    if context.obj and not on:
        raise CommandError("the log's options go with --on")
    client = connect(url)
    if on is False:
        client.delete_log(name)
    found = client.enable_log(name, **context.obj) if on else client.log(name)
    if as_json:
        return print_json(found)
    if not found.enabled:
        return say(f"The log of {name} is off")
    shown = found.model_dump(exclude={"model", "enabled"}, exclude_none=True)
    rows = ([key, f"{value:g}" if type(value) is float else value] for key, value in shown.items())
    return print_table([f"log of {name}", "on"], rows)


@commands.command()
def predictions(
    name: str,
    key: Key = None,
    labelled: Annotated[bool | None, typer.Option("--labelled/--unlabelled")] = None,
    limit: int = 20,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save all of them as CSV; - prints that.")
    ] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List the newest logged predictions, or save all of them."""
    if output:
        content = connect(url).download_predictions(name, key=key, labelled=labelled)
        (sys.stdout.buffer.write if output == Path("-") else output.write_bytes)(content)
        return None
    found = connect(url).predictions(name, key=key, labelled=labelled, limit=limit)
    if as_json:
        return print_listing("predictions", found)
    rows = ([p.prediction_id, minute(p.created_at), p.key, p.prediction, p.label] for p in found)
    return print_table(["prediction_id", "made (UTC)", "key", "prediction", "label"], rows)


@commands.command()
def erase(
    name: str,
    key: Key = None,
    prediction_id: str | None = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Erase one logged prediction, or all those of one key."""
    reply = connect(url).erase_predictions(name, key=key, prediction_id=prediction_id)
    if as_json:
        return print_json(reply)
    return say(f"Rows erased: {reply.erased:,}")


@commands.command(cls=with_flags_of("separatrix.models.tables.options:ReadOptions"))
def outcomes(
    context: typer.Context, name: str, file: Path, url: Url = DEFAULT_URL, as_json: AsJson = False
) -> None:
    """Send true classes: a table of prediction_id or the key, and the target or label."""
    reply = connect(url).send_outcomes(name, file, **context.obj)
    if as_json:
        return print_json(reply)
    print_warnings(reply.warnings)
    return say(
        f"{reply.matched:,} matched, {reply.unmatched:,} unmatched, {reply.changed:,} changed"
    )


@commands.command()
def performance(
    name: str,
    period: Literal["day", "week", "month"] = "week",
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Show accuracy in service. The exit status is 1 if the live version has decayed."""
    found = connect(url).performance(name, period=period)
    if as_json:
        print_json(found)
    else:
        heading = ["start", "predictions", "labelled", "score", "estimate", "expected", "status"]
        rows = (
            [
                *(getattr(p, each) for each in heading),
                p.interval and "{:.3f} to {:.3f}".format(*p.interval),
            ]
            for p in found.periods
        )
        print_table([*heading, "95% interval"], rows)
        say(f"{found.status}: {found.message}")
    if found.status == "decayed":
        raise typer.Exit(1)


@commands.command()
def review(name: str, limit: int = 20, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List the unlabelled rows that are most worth labelling."""
    found = connect(url).review(name, limit=limit)
    if as_json:
        return print_json(found)
    rows = ([r.prediction_id, r.why, r.prediction, r.probability, r.features] for r in found.rows)
    return print_table(["prediction_id", "why", "prediction", "probability", "features"], rows)
