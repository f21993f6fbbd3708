"""The commands that list, release, export and import versions."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from separatrix.cli.connection import connect
from separatrix.cli.failure import require_not_held_back
from separatrix.cli.options import (
    DEFAULT_URL,
    AsJson,
    Costs,
    Expected,
    IfBetter,
    MinPrecision,
    MinRecall,
    Promote,
    Threshold,
    UnlessWorse,
    Url,
    promotion,
)
from separatrix.cli.output import (
    own_score,
    print_json,
    print_table,
    print_version,
    print_warnings,
    say,
    with_interval,
)

commands = typer.Typer()

PAGE = 200


@commands.command()
def models(
    name: Annotated[str | None, typer.Argument()] = None,
    version: Annotated[int | None, typer.Argument()] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List the models, a model's versions, or one version's report."""
    client = connect(url).transport
    if name and version:
        reply = client.call("GET", "models", name, "versions", version)
        return print_json(reply) if as_json else print_version(reply)
    if name:
        reply = client.call("GET", "models", name, options={"limit": PAGE})
        return print_json(reply) if as_json else _print_versions(reply)
    reply = client.call("GET", "models", options={"limit": PAGE})
    for offset in range(PAGE, reply["total"], PAGE):
        reply["models"] += client.call("GET", "models", options={"limit": PAGE, "offset": offset})[
            "models"
        ]
    if as_json:
        return print_json(reply)
    keys = ("name", "live_version", "version_count", "algorithm", "accuracy")
    rows = (
        [
            *(m[key] for key in keys),
            _canary(m),
            with_interval(m["metric"], m["score"], m["interval"]),
        ]
        for m in reply["models"]
    )
    heading = ["model", "live", "versions", "algorithm", "accuracy", "canary", "score"]
    return print_table(heading, rows)


def _print_versions(model: dict[str, Any]) -> None:
    states = {model["live_version"]: "live"}
    if canary := model["canary"]:
        states[canary["version"]] = f"canary, {canary['percent']:g}%"
    print_table(
        ["version", "state", "algorithm", "accuracy", "rows", "created (UTC)", "score"],
        (
            [
                version["version"],
                states.get(version["version"]),
                version["algorithm"],
                version["metrics"]["accuracy"],
                version["rows"],
                version["created_at"][:16].replace("T", " "),
                own_score(version["metric"], version["metrics"]),
            ]
            for version in model["versions"]
        ),
    )


def _canary(model: dict[str, Any]) -> str | None:
    canary = model["canary"]
    return f"version {canary['version']} gets {canary['percent']:g}%" if canary else None


def _print_release(model: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return print_json(model)
    print_warnings(model["warnings"])
    return say(
        ", and ".join(
            filter(
                None, [f"{model['name']} version {model['live_version']} is live", _canary(model)]
            )
        )
    )


@commands.command()
def promote(
    name: str,
    version: int,
    canary: Annotated[float | None, typer.Option(help="Only for this percentage.")] = None,
    expected_version: Expected = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Put a version in service."""
    release = (
        {"version": version}
        if canary is None
        else {"canary": {"version": version, "percent": canary}}
    )
    options = {"expected_version": expected_version}
    reply = connect(url).transport.call(
        "PUT", "models", name, "live", body=json.dumps(release).encode(), options=options
    )
    _print_release(reply, as_json)


@commands.command()
def rollback(
    name: str, expected_version: Expected = None, url: Url = DEFAULT_URL, as_json: AsJson = False
) -> None:
    """Undo a model's last release."""
    options = {"expected_version": expected_version}
    _print_release(
        connect(url).transport.call("POST", "models", name, "rollback", options=options), as_json
    )


@commands.command()
def end_canary(
    name: str, expected_version: Expected = None, url: Url = DEFAULT_URL, as_json: AsJson = False
) -> None:
    """Send every request to the live version again."""
    options = {"expected_version": expected_version}
    _print_release(
        connect(url).transport.call("DELETE", "models", name, "canary", options=options), as_json
    )


@commands.command("threshold")
def set_threshold(
    name: str,
    version: int,
    threshold: Threshold = None,
    min_recall: MinRecall = None,
    min_precision: MinPrecision = None,
    costs: Costs = None,
    promote: Promote = None,
    if_better: IfBetter = False,
    unless_worse: UnlessWorse = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Make a version with the same fit and another threshold."""
    options: dict[str, Any] = {
        "threshold": threshold,
        "min_recall": min_recall,
        "min_precision": min_precision,
    }
    options |= {"costs": costs, "promote": promotion(promote, if_better, unless_worse)}
    path = "models", name, "versions", version, "threshold"
    reply = connect(url).transport.call("POST", *path, options=options)
    (print_json if as_json else print_version)(reply)
    require_not_held_back(reply)


@commands.command()
def export(
    name: str,
    version: Annotated[int | None, typer.Argument(help="[default: the live one]")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="- for standard output. [default: NAME-VERSION.zip]"),
    ] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Save a version as one file."""
    client = connect(url).transport
    if version is None:
        model = client.call("GET", "models", name, options={"limit": 1})
        version = model["live_version"] or model["versions"][-1]["version"]
    content = client.send("GET", "models", name, "versions", version, "artifact").content
    if output == Path("-"):
        sys.stdout.buffer.write(content)
        return None
    output = output or Path(f"{name}-{version}.zip")
    output.write_bytes(content)
    if as_json:
        return print_json({"name": name, "version": version, "file": str(output)})
    return say(f"Saved {name} version {version} as {output}")


@commands.command("import")
def import_version(
    name: str,
    file: Path,
    promote: Annotated[bool | None, typer.Option(help="Go live.")] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Add an exported version to a model."""
    with file.open("rb") as content:
        upload, options = (file.name, content), {"promote": promote}
        reply = connect(url).transport.call(
            "POST", "models", name, "versions", options=options, file=upload
        )
    return print_json(reply) if as_json else print_version(reply)
