"""The commands that score versions on labelled tables."""

from pathlib import Path
from typing import Annotated

import typer

from separatrix.cli.connection import connect
from separatrix.cli.options import DEFAULT_URL, AsJson, Others, Url, VersionOption, pairs
from separatrix.cli.output import (
    own_score,
    print_comparison,
    print_json,
    print_metrics,
    print_table,
    print_warnings,
    say,
)

commands = typer.Typer()


@commands.command()
def evaluate(
    file: Annotated[Path, typer.Argument(help="A labelled table.")],
    model: Annotated[str, typer.Option("--model", "-m")],
    version: VersionOption = None,
    target: Annotated[str | None, typer.Option(help="[default: as in training]")] = None,
    others: Others = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Score a model on a labelled table."""
    options = {"version": version, "target": target, **pairs(others)}
    with file.open("rb") as content:
        reply = connect(url).transport.call(
            "POST", "models", model, "evaluate", options=options, file=(file.name, content)
        )
    if as_json:
        return print_json(reply)
    say(f"{reply['model']} version {reply['version']}")
    print_metrics(reply["metrics"])
    return print_warnings(reply["warnings"])


@commands.command()
def compare(
    file: Annotated[Path, typer.Argument(help="A labelled table.")],
    model: Annotated[str, typer.Option("--model", "-m")],
    versions: Annotated[
        str | None, typer.Option(help="Such as 1,2. [default: live, newest]")
    ] = None,
    metric: Annotated[str | None, typer.Option(help="[default: the second version's]")] = None,
    target: Annotated[str | None, typer.Option(help="[default: as in training]")] = None,
    others: Others = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Say whether the second version is better than the first, on a labelled table."""
    options = {"versions": versions, "metric": metric, "target": target, **pairs(others)}
    with file.open("rb") as content:
        upload = file.name, content
        reply = connect(url).transport.call(
            "POST", "models", model, "compare", options=options, file=upload
        )
    if as_json:
        return print_json(reply)
    print_comparison(reply)
    return print_warnings(reply["warnings"])


@commands.command()
def evaluations(
    name: str, limit: int = 50, url: Url = DEFAULT_URL, as_json: AsJson = False
) -> None:
    """List a model's earlier evaluations, newest first."""
    client = connect(url).transport
    reply = client.call("GET", "models", name, "evaluations", options={"limit": limit})
    if as_json:
        return print_json(reply)
    metric = client.call("GET", "models", name, options={"limit": 1})["metric"]
    rows = (
        [
            each["created_at"][:16].replace("T", " "),
            each["version"],
            each["source"],
            each["metrics"]["rows"],
            own_score(metric, each["metrics"]),
        ]
        for each in reply["evaluations"]
    )
    return print_table(["evaluated (UTC)", "version", "table", "rows", "score"], rows)
