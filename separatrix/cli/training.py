"""The commands that make versions, and `jobs`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from separatrix.cli.common import (
    DEFAULT_URL,
    AsJson,
    CommandError,
    Expected,
    IfBetter,
    Others,
    Promote,
    UnlessWorse,
    Url,
    connect,
    pairs,
    promotion,
    with_flags_of,
)
from separatrix.cli.output import (
    minute,
    note,
    print_json,
    print_listing,
    print_table,
    print_version,
    say,
)

if TYPE_CHECKING:
    from separatrix.client import Client
    from separatrix.schemas import Job, Version

commands = typer.Typer()

INTERRUPTED = 130

File = Annotated[Path | None, typer.Argument(help="A table. [default: stored data]")]


@commands.command(cls=with_flags_of("separatrix.schemas.requests:TrainRequest"))
def train(
    context: typer.Context,
    file: File = None,
    promote: Promote = None,
    if_better: IfBetter = False,
    unless_worse: UnlessWorse = False,
    others: Others = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Train a model and put it in service. Ctrl-C cancels the job."""
    options = context.obj | {"promote": promotion(promote, if_better, unless_worse)} | pairs(others)
    client = connect(url)
    _follow(client, client.submit(file, **options), as_json)


@commands.command(cls=with_flags_of("separatrix.schemas.requests:RetrainRequest"))
def retrain(
    context: typer.Context,
    name: str,
    file: File = None,
    promote: Promote = None,
    if_better: IfBetter = False,
    unless_worse: UnlessWorse = False,
    others: Others = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Train again with the same recipe, and go live unless the result is worse."""
    options = context.obj | {"promote": promotion(promote, if_better, unless_worse)} | pairs(others)
    client = connect(url)
    _follow(client, client.submit_retraining(name, file, **options), as_json)


@commands.command("threshold", cls=with_flags_of("separatrix.models.recipe:CutOptions"))
def set_threshold(
    context: typer.Context,
    name: str,
    version: int,
    promote: Promote = None,
    if_better: IfBetter = False,
    unless_worse: UnlessWorse = False,
    expected_version: Expected = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Make a version with the same fit and another threshold, or target accuracy."""
    options = context.obj | {"promote": promotion(promote, if_better, unless_worse)}
    made = connect(url).set_threshold(name, version, expected_version=expected_version, **options)
    (print_json if as_json else print_version)(made)
    _require_not_held_back(made)


@commands.command("import")
def import_version(
    name: str,
    file: Path,
    promote: Promote = None,
    if_better: IfBetter = False,
    unless_worse: UnlessWorse = False,
    expected_version: Expected = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Add an exported version to a model."""
    made = connect(url).import_version(
        name,
        file,
        promote=promotion(promote, if_better, unless_worse),
        expected_version=expected_version,
    )
    (print_json if as_json else print_version)(made)
    _require_not_held_back(made)


def _follow(client: "Client", job: "Job", as_json: bool) -> None:
    try:
        job = client.wait(job.id)
    except KeyboardInterrupt:
        note(f"Cancelled job {job.id}")
        raise typer.Exit(INTERRUPTED) from None
    if as_json:
        print_json(job)
    for index, version in enumerate([] if as_json else job.models):
        if index:
            say()
        print_version(version)
    if job.status != "succeeded":
        raise CommandError(job.error or f"the job was {job.status}")
    for version in job.models:
        _require_not_held_back(version)


def _require_not_held_back(version: "Version") -> None:
    """Fails for a new version that the service kept back, unless that was asked for."""
    release = version.release
    if not release.live and release.reason != "not_promoted":
        title = f"{version.name} version {version.version}"
        raise CommandError(f"{title} did not go live ({release.reason})")


@commands.command()
def jobs(
    job_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    cancel: Annotated[bool, typer.Option("--cancel", help="Cancel that job.")] = False,
    limit: int = 20,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List the newest jobs, or show or cancel one."""
    if job_id is None and cancel:
        raise typer.BadParameter("say which job to cancel")
    client = connect(url)
    found: list[Job]
    if job_id is None:
        found = listing = client.jobs(limit=limit)
        if as_json:
            return print_listing("jobs", listing)
    else:
        found = [client.cancel(job_id) if cancel else client.job(job_id)]
        if as_json:
            return print_json(found[0])
    rows = (
        [
            j.id,
            ", ".join(j.names),
            j.status,
            f"{j.progress.fraction:.0%}",
            minute(j.created_at),
            j.error,
        ]
        for j in found
    )
    return print_table(["id", "model", "status", "done", "created (UTC)", "error"], rows)
