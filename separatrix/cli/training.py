"""`train` and `jobs`."""

import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from separatrix.cli.failure import CommandError
from separatrix.cli.options import DEFAULT_URL, AsJson, Others, Url, pairs
from separatrix.cli.output import note, print_json, print_table, print_version, say

if TYPE_CHECKING:
    from separatrix.cli.client import Client

commands = typer.Typer()

POLL_SECONDS = 0.2
INTERRUPTED = 130


@commands.command()
def train(
    file: Annotated[Path | None, typer.Argument(help="A table. [default: stored data]")] = None,
    target: Annotated[str | None, typer.Option(help="The column to predict.")] = None,
    name: Annotated[str | None, typer.Option(help="[default: from the file's name]")] = None,
    dataset: Annotated[str | None, typer.Option(help="A stored data set.")] = None,
    algorithm: Annotated[str | None, typer.Option(help="softmax, svm or auto.")] = None,
    basis: Annotated[str | None, typer.Option(help="auto, none, rules or ramps.")] = None,
    params: Annotated[str | None, typer.Option(help="JSON, such as '{\"C\": 10}'.")] = None,
    metric: Annotated[str | None, typer.Option(help="What to tune and judge by.")] = None,
    class_weight: Annotated[str | None, typer.Option(help="balanced, or JSON by class.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="Columns to leave out.")] = None,
    keep: Annotated[list[str] | None, typer.Option(help="Columns not to leave out.")] = None,
    categorical: Annotated[list[str] | None, typer.Option(help="Numbers that are codes.")] = None,
    numeric: Annotated[list[str] | None, typer.Option(help="Columns of quantities.")] = None,
    text: Annotated[list[str] | None, typer.Option(help="Columns to learn from as text.")] = None,
    dates: Annotated[list[str] | None, typer.Option(help="Columns of dates or times.")] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="For dates such as 03/04/2030.")
    ] = None,
    ids: Annotated[list[str] | None, typer.Option(help="Columns to return as keys.")] = None,
    tune_seconds: Annotated[float | None, typer.Option(help="The search's budget.")] = None,
    min_score: Annotated[
        float | None, typer.Option(help="Below this, stay out of service.")
    ] = None,
    promote: Annotated[bool | None, typer.Option(help="Go live when done.")] = None,
    others: Others = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Train a model and put it in service. Ctrl-C cancels the job."""
    from separatrix.cli.client import Client

    options = {
        "target": target,
        "name": name,
        "dataset": dataset,
        "algorithm": algorithm,
        "basis": basis,
        "params": params,
        "metric": metric,
        "class_weight": class_weight,
        "ignore": ignore,
        "keep": keep,
        "categorical": categorical,
        "numeric": numeric,
        "text": text,
        "dates": dates,
        "day_first": day_first,
        "ids": ids,
        "tune_seconds": tune_seconds,
        "min_score": min_score,
        "promote": promote,
        **pairs(others),
        "wait": 0,
    }
    client = Client(url)
    with file.open("rb") if file else nullcontext() as content:
        upload = (file.name, content) if file else None
        job = client.call("POST", "train", options=options, file=upload)
    try:
        job = _follow(client, job)
    except KeyboardInterrupt:
        client.call("POST", "jobs", job["id"], "cancel")
        note(f"Cancelled job {job['id']}")
        raise typer.Exit(INTERRUPTED) from None
    _report(job, as_json)


def _follow(client: "Client", job: dict[str, Any]) -> dict[str, Any]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = ("{task.description:<11}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    shown = Progress(*columns, console=Console(stderr=True), transient=True)
    with shown if sys.stderr.isatty() else nullcontext():
        bar = shown.add_task("queued", total=1)
        while not job["finished_at"]:
            time.sleep(POLL_SECONDS)
            job = client.call("GET", "jobs", job["id"])
            shown.update(
                bar, description=job["progress"]["phase"], completed=job["progress"]["fraction"]
            )
    return job


def _report(job: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(job)
    for index, version in enumerate([] if as_json else job["models"]):
        if index:
            say()
        print_version(version)
    if job["status"] != "succeeded":
        raise CommandError(job["error"] or f"the job was {job['status']}")
    for version in job["models"]:
        if {w["code"] for w in version["warnings"]} & {"below_min_score", "schema_changed"}:
            raise CommandError(f"{version['name']} version {version['version']} did not go live")


@commands.command()
def jobs(
    job_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    cancel: Annotated[bool, typer.Option("--cancel", help="Cancel that job.")] = False,
    limit: int = 20,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List the newest jobs, or show or cancel one."""
    from separatrix.cli.client import Client

    if job_id is None and cancel:
        raise typer.BadParameter("say which job to cancel")
    if job_id is None:
        reply = Client(url).call("GET", "jobs", options={"limit": limit})
    elif cancel:
        reply = Client(url).call("POST", "jobs", job_id, "cancel")
    else:
        reply = Client(url).call("GET", "jobs", job_id)
    if as_json:
        return print_json(reply)
    return print_table(
        ["id", "model", "status", "done", "created (UTC)", "error"],
        (
            [
                job["id"],
                ", ".join(job["names"]),
                job["status"],
                f"{job['progress']['fraction']:.0%}",
                job["created_at"][:16].replace("T", " "),
                job["error"],
            ]
            for job in reply.get("jobs", [reply])
        ),
    )
