"""`train` and `jobs`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from separatrix.cli.connection import connect
from separatrix.cli.failure import CommandError, require_not_held_back
from separatrix.cli.options import (
    DEFAULT_URL,
    AsJson,
    Costs,
    IfBetter,
    MinPrecision,
    MinRecall,
    Others,
    Promote,
    Threshold,
    UnlessWorse,
    Url,
    pairs,
    promotion,
)
from separatrix.cli.output import note, print_json, print_table, print_version, say

commands = typer.Typer()

INTERRUPTED = 130


Target = Annotated[str | None, typer.Option(help="The column to predict.")]
Dataset = Annotated[str | None, typer.Option(help="A stored data set.")]
Algorithm = Annotated[str | None, typer.Option(help="softmax, svm or auto.")]
Basis = Annotated[str | None, typer.Option(help="auto, none, rules or ramps.")]
Params = Annotated[str | None, typer.Option(help="JSON, such as '{\"C\": 10}'.")]
Metric = Annotated[str | None, typer.Option(help="What to tune and judge by.")]
ClassWeight = Annotated[str | None, typer.Option(help="balanced, or JSON by class.")]
Ignore = Annotated[list[str] | None, typer.Option(help="Columns to leave out.")]
Keep = Annotated[list[str] | None, typer.Option(help="Columns not to leave out.")]
Categorical = Annotated[list[str] | None, typer.Option(help="Numbers that are codes.")]
Numeric = Annotated[list[str] | None, typer.Option(help="Columns of quantities.")]
Text = Annotated[list[str] | None, typer.Option(help="Columns to learn from as text.")]
Dates = Annotated[list[str] | None, typer.Option(help="Columns of dates or times.")]
DayFirst = Annotated[
    bool | None, typer.Option("--day-first/--month-first", help="For dates such as 03/04/2030.")
]
Ids = Annotated[list[str] | None, typer.Option(help="Columns to return as keys.")]
Group = Annotated[str | None, typer.Option(help="A column whose values never span a split.")]
Time = Annotated[str | None, typer.Option(help="A column by which to score the later rows.")]
Holdout = Annotated[
    str | None, typer.Option(help="A data set on which to compare with the live one.")
]
TuneSeconds = Annotated[float | None, typer.Option(help="The search's budget.")]
MinScore = Annotated[float | None, typer.Option(help="Below this, stay out of service.")]
File = Annotated[Path | None, typer.Argument(help="A table. [default: stored data]")]


@commands.command()
def train(
    file: File = None,
    target: Target = None,
    name: Annotated[str | None, typer.Option(help="[default: from the file's name]")] = None,
    dataset: Dataset = None,
    algorithm: Algorithm = None,
    basis: Basis = None,
    params: Params = None,
    metric: Metric = None,
    class_weight: ClassWeight = None,
    ignore: Ignore = None,
    keep: Keep = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    text: Text = None,
    dates: Dates = None,
    day_first: DayFirst = None,
    ids: Ids = None,
    group: Group = None,
    time: Time = None,
    threshold: Threshold = None,
    min_recall: MinRecall = None,
    min_precision: MinPrecision = None,
    costs: Costs = None,
    tune_seconds: TuneSeconds = None,
    min_score: MinScore = None,
    holdout: Holdout = None,
    promote: Promote = None,
    if_better: IfBetter = False,
    unless_worse: UnlessWorse = False,
    others: Others = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Train a model and put it in service. Ctrl-C cancels the job."""
    _run(["train"], **locals())


@commands.command()
def retrain(
    name: str,
    file: File = None,
    append: Annotated[bool, typer.Option("--append", help="Add the rows to the model's.")] = False,
    clear: Annotated[
        list[str] | None, typer.Option(help="Options to drop from the recipe.")
    ] = None,
    version: Annotated[
        int | None, typer.Option(help="Whose recipe. [default: the live one's]")
    ] = None,
    target: Target = None,
    dataset: Dataset = None,
    algorithm: Algorithm = None,
    basis: Basis = None,
    params: Params = None,
    metric: Metric = None,
    class_weight: ClassWeight = None,
    ignore: Ignore = None,
    keep: Keep = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    text: Text = None,
    dates: Dates = None,
    day_first: DayFirst = None,
    ids: Ids = None,
    group: Group = None,
    time: Time = None,
    threshold: Threshold = None,
    min_recall: MinRecall = None,
    min_precision: MinPrecision = None,
    costs: Costs = None,
    tune_seconds: TuneSeconds = None,
    min_score: MinScore = None,
    holdout: Holdout = None,
    promote: Promote = None,
    if_better: IfBetter = False,
    unless_worse: UnlessWorse = False,
    others: Others = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Train again with the same recipe, and go live unless the result is worse."""
    _run(["models", name, "retrain"], **locals())


def _run(
    route: list[str],
    file: Path | None,
    others: list[str] | None,
    url: str,
    as_json: bool,
    **options: Any,
) -> None:
    """`options` are the command's others, which have the names of the service's."""
    options |= {
        "promote": promotion(
            options.pop("promote"), options.pop("if_better"), options.pop("unless_worse")
        )
    }
    options |= {**pairs(others), "wait": 0}
    client = connect(url)
    with file.open("rb") if file else nullcontext() as content:
        upload = (file.name, content) if file else None
        job_id = client.transport.call("POST", *route, options=options, file=upload)["id"]
    try:
        job = client.wait(job_id)
    except KeyboardInterrupt:
        note(f"Cancelled job {job_id}")
        raise typer.Exit(INTERRUPTED) from None
    _report(job.model_dump(mode="json"), as_json)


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
        require_not_held_back(version)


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
    if job_id is None:
        reply = connect(url).transport.call("GET", "jobs", options={"limit": limit})
    elif cancel:
        reply = connect(url).transport.call("POST", "jobs", job_id, "cancel")
    else:
        reply = connect(url).transport.call("GET", "jobs", job_id)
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
