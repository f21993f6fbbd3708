"""The commands that list, evaluate and release versions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from separatrix.cli.common import (
    DEFAULT_URL,
    AsJson,
    Expected,
    Others,
    Url,
    VersionOption,
    connect,
    pairs,
)
from separatrix.cli.output import (
    minute,
    own_score,
    print_comparison,
    print_json,
    print_listing,
    print_metrics,
    print_table,
    print_version,
    print_warnings,
    say,
    with_interval,
)

if TYPE_CHECKING:
    from separatrix.schemas import ModelDetail, ModelSummary, Released

commands = typer.Typer()

MOST_VERSIONS = 200

Labelled = Annotated[Path, typer.Argument(help="A labelled table.")]
Model = Annotated[str, typer.Option("--model", "-m")]
Target = Annotated[str | None, typer.Option(help="[default: as in training]")]
Weight = Annotated[str | None, typer.Option(help="The rows' weights. [default: as in training]")]
Segments = Annotated[
    list[str] | None,
    typer.Option(help="Columns by which to break the scores down. [default: as in training]"),
]


@commands.command()
def evaluate(
    file: Labelled,
    model: Model,
    version: VersionOption = None,
    target: Target = None,
    weight: Weight = None,
    segments: Segments = None,
    others: Others = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Score a model on a labelled table."""
    options: dict[str, Any] = {"version": version, "target": target, "weight": weight}
    options |= {"segments": segments} | pairs(others)
    reply = connect(url).evaluate(model, file, **options)
    if as_json:
        return print_json(reply)
    say(f"{reply.model} version {reply.version}")
    print_metrics(reply.metrics)
    return print_warnings(reply.warnings)


@commands.command()
def compare(
    file: Labelled,
    model: Model,
    versions: Annotated[
        str | None, typer.Option(help="Such as 1,2. [default: live, newest]")
    ] = None,
    metric: Annotated[str | None, typer.Option(help="[default: the second version's]")] = None,
    target: Target = None,
    weight: Weight = None,
    others: Others = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Say whether the second version is better than the first, on a labelled table."""
    options: dict[str, Any] = {"versions": versions, "metric": metric, "target": target}
    options |= {"weight": weight} | pairs(others)
    reply = connect(url).compare(model, file, **options)
    if as_json:
        return print_json(reply)
    print_comparison(reply)
    return print_warnings(reply.warnings)


@commands.command()
def evaluations(
    name: str, limit: int = 50, url: Url = DEFAULT_URL, as_json: AsJson = False
) -> None:
    """List a model's earlier evaluations, newest first."""
    client = connect(url)
    found = client.evaluations(name, limit=limit)
    if as_json:
        return print_listing("evaluations", found)
    metric = client.model(name, limit=1).metric
    rows = (
        [
            minute(e.created_at),
            e.version,
            e.source,
            e.metrics.rows,
            own_score(metric, e.metrics),
            e.number,
        ]
        for e in found
    )
    return print_table(["evaluated (UTC)", "version", "table", "rows", "score", "number"], rows)


@commands.command()
def models(
    name: Annotated[str | None, typer.Argument()] = None,
    version: Annotated[int | None, typer.Argument()] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List the models, a model's versions, or one version's report."""
    client = connect(url)
    if name and version:
        return (print_json if as_json else print_version)(client.version(name, version))
    if name:
        return (print_json if as_json else _print_versions)(client.model(name, limit=MOST_VERSIONS))
    if as_json:
        return print_listing("models", client.models())
    rows = (
        [
            m.name,
            m.live_version,
            m.version_count,
            m.algorithm,
            m.accuracy,
            _canary(m),
            with_interval(m.metric, m.score, m.interval),
        ]
        for m in client.models()
    )
    heading = ["model", "live", "versions", "algorithm", "accuracy", "canary", "score"]
    return print_table(heading, rows)


def _print_versions(model: "ModelDetail") -> None:
    states = {model.live_version: "live"}
    if model.canary:
        states[model.canary.version] = f"canary, {model.canary.percent:g}%"
    rows = (
        [
            v.version,
            states.get(v.version),
            v.algorithm,
            v.metrics.accuracy,
            v.rows,
            minute(v.created_at),
            own_score(v.metric, v.metrics),
        ]
        for v in model.versions
    )
    heading = ["version", "state", "algorithm", "accuracy", "rows", "created (UTC)", "score"]
    print_table(heading, rows)


def _canary(model: "ModelSummary") -> str | None:
    canary = model.canary
    return f"version {canary.version} gets {canary.percent:g}%" if canary else None


def _print_release(model: "Released", as_json: bool) -> None:
    if as_json:
        return print_json(model)
    print_warnings(model.warnings)
    live = f"{model.name} version {model.live_version} is live"
    return say(f"{live}, and {_canary(model)}" if model.canary else live)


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
    reply = connect(url).promote(name, version, canary=canary, expected_version=expected_version)
    _print_release(reply, as_json)


@commands.command()
def rollback(
    name: str, expected_version: Expected = None, url: Url = DEFAULT_URL, as_json: AsJson = False
) -> None:
    """Undo a model's last release."""
    _print_release(connect(url).rollback(name, expected_version=expected_version), as_json)


@commands.command()
def end_canary(
    name: str, expected_version: Expected = None, url: Url = DEFAULT_URL, as_json: AsJson = False
) -> None:
    """Send every request to the live version again."""
    _print_release(connect(url).end_canary(name, expected_version=expected_version), as_json)
