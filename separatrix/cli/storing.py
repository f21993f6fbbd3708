"""The commands that list, download and delete what the service stores."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from separatrix.cli.common import DEFAULT_URL, AsJson, CommandError, Expected, Url, connect
from separatrix.cli.output import minute, print_listing, print_table, say

commands = typer.Typer()

Everything = Annotated[bool, typer.Option("--all", help="Delete all of it.")]


@commands.command()
def datasets(url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """List the stored tables."""
    found = connect(url).datasets()
    if as_json:
        return print_listing("datasets", found)
    rows = ([each.name, each.revision, each.rows, minute(each.created_at)] for each in found)
    return print_table(["data set", "revision", "rows", "stored (UTC)"], rows)


@commands.command()
def download(
    dataset: str,
    revision: Annotated[int | None, typer.Option(help="[default: the newest]")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .csv or .parquet file. [default: standard output]"),
    ] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Save a stored table, with the rows that were appended to it."""
    is_parquet = output and output.suffix.lower() == ".parquet"
    kind: Literal["csv", "parquet"] = "parquet" if is_parquet else "csv"
    content = connect(url).download_dataset(dataset, revision=revision, format=kind)
    if output is None or output == Path("-"):
        sys.stdout.buffer.write(content)
    else:
        output.write_bytes(content)
        say(f"Saved {dataset} as {output}")


@commands.command()
def delete(
    name: str,
    version: Annotated[int | None, typer.Option(help="One that is not in service.")] = None,
    everything: Everything = False,
    expected_version: Expected = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Delete a version, or a whole model."""
    _require_one("--version", version, everything)
    if version is None:
        connect(url).delete_model(name, expected_version=expected_version)
        return say(f"Deleted {name}")
    if expected_version is not None:
        raise CommandError("--expected-version goes with --all; a live version is never deleted")
    connect(url).delete_version(name, version)
    return say(f"Deleted {name} version {version}")


@commands.command()
def delete_dataset(
    name: str,
    revision: Annotated[int | None, typer.Option(help="Only this one.")] = None,
    everything: Everything = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Delete a revision, or a whole data set. Models that were trained on it stay."""
    _require_one("--revision", revision, everything)
    connect(url).delete_dataset(name, revision=revision)
    say(f"Deleted {name}" if everything else f"Deleted revision {revision} of {name}")


@commands.command()
def delete_evaluation(name: str, number: int, url: Url = DEFAULT_URL) -> None:
    """Delete one of a model's evaluations, by its number in `evaluations`."""
    connect(url).delete_evaluation(name, number)
    say(f"Deleted evaluation {number} of {name}")


def _require_one(flag: str, number: int | None, everything: bool) -> None:
    if (number is not None) == everything:
        raise CommandError(f"give either {flag} or --all")
