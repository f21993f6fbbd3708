"""`predict`."""

import csv
import math
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from separatrix.cli.common import (
    DEFAULT_URL,
    AsJson,
    CommandError,
    Others,
    OutputFile,
    Url,
    VersionOption,
    connect,
    is_saved_model,
    naming_missing_file,
    pairs,
)
from separatrix.cli.output import note, plain, print_json, print_table
from separatrix.models.names import apart_from
from separatrix.models.numbers import parse_number

if TYPE_CHECKING:
    from separatrix.client.results import Results


MOST_WARNINGS = 20
_SHARE = re.compile(r"probability_|top_\d+_probability")

commands = typer.Typer()


# Negative numbers look like options.
@commands.command(context_settings={"ignore_unknown_options": True})
def predict(
    inputs: Annotated[
        list[str],
        typer.Argument(
            help="A table, - for standard input, or one row: 5.1 3.5 ... or NAME=VALUE ..."
        ),
    ],
    model: Annotated[
        str | None,
        typer.Option("--model", "-m", help="A name, or a saved file. [default: the service's]"),
    ] = None,
    version: VersionOption = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    explain: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Add each row's N main reasons.")
    ] = None,
    explain_class: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="What the reasons are about. [default: the prediction]"),
    ] = None,
    explain_sign: Annotated[
        Literal["positive", "negative"] | None,
        typer.Option(help="Only the reasons for that class, or only those against it."),
    ] = None,
    top_k: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Add each row's N likeliest classes.")
    ] = None,
    ids: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMNS", help="The input columns to return: names, all, or line."),
    ] = None,
    prediction_column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Name that column, and write no warnings column."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on any warning.")] = False,
    form: Annotated[
        Literal["table", "csv", "json"] | None,
        typer.Option("--format", help="[default: a table in a terminal, otherwise CSV]"),
    ] = None,
    output: OutputFile = None,
    others: Others = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Predict the class of each row."""
    if unknown := [text for text in inputs if text.startswith("--")]:
        raise typer.BadParameter(f"no such option: {unknown[0]}")
    if output and output.suffix.lower() in (".xlsx", ".xls", ".parquet"):
        raise typer.BadParameter("the output is CSV or JSON; name it .csv or .json")
    if len(inputs) > 1 and all(Path(text[:255]).is_file() for text in inputs):
        raise typer.BadParameter("give one file at a time")
    as_json = (
        as_json or form == "json" or (not form and output is not None and output.suffix == ".json")
    )
    as_table = form == "table" or (not form and not output and sys.stdout.isatty())
    route = "predict_proba" if proba else "predict"
    accept = "application/json" if as_json else "text/csv"
    if as_json and prediction_column:
        raise typer.BadParameter("--prediction-column is for CSV and tables, not JSON")
    options = {"model": model, "version": version, "ids": ids, "explain": explain, "top_k": top_k}
    options |= {"explain_class": explain_class, "explain_sign": explain_sign} | pairs(others)
    options["all_warnings"] = None if as_json else True
    results = _ask(url, route, inputs, options, accept)

    # Written only once every part has succeeded, so that a failure leaves no half of a file.
    if as_json:
        reply = results.as_json()
        warnings = reply["warnings"]
        with _writing(output):
            print_json(reply)
    else:
        table, warnings = results.as_rows()
        first_output = table[0].index("prediction")
        if prediction_column:
            table = _with_prediction_as(prediction_column, table)
        with _writing(output):
            if as_table:
                _show(table, first_output)
            else:
                shown = ([*map(plain, row)] for row in table) if sys.stdout.isatty() else table
                csv.writer(sys.stdout, lineterminator="\n").writerows(shown)
    sys.stdout.flush()
    for warning in warnings[:MOST_WARNINGS]:
        note(f"warning: {warning['message']}")
    if len(warnings) > MOST_WARNINGS:
        note(f"warning: and {len(warnings) - MOST_WARNINGS:,} more, which --json lists")
    if strict and warnings:
        raise CommandError("there were warnings, and --strict makes that a failure")


def _show(table: list[list[str]], first_output: int) -> None:
    """Without the empty columns, and with the probabilities rounded."""
    heading, *rows = table
    shown = [i for i in range(len(heading)) if any(row[i] for row in rows)]
    rounded = {i for i in shown if i > first_output and _SHARE.match(heading[i])}
    print_table(
        [heading[i] for i in shown],
        ([float(row[i]) if row[i] and i in rounded else row[i] for i in shown] for row in rows),
    )


def _with_prediction_as(name: str, table: list[list[str]]) -> list[list[str]]:
    """The table with its prediction column renamed, and without its warnings column."""
    at, dropped = table[0].index("prediction"), table[0].index("warnings")
    heading, *rows = (row[:dropped] + row[dropped + 1 :] for row in table)
    outputs = [name, *heading[at + 1 :]]
    return [[*apart_from(heading[:at], outputs), *outputs], *rows]


def _ask(
    url: str, route: str, inputs: list[str], options: dict[str, Any], accept: str
) -> "Results":
    from separatrix.client.results import Results
    from separatrix.client.scoring import score

    if inputs == ["-"]:
        with NamedTemporaryFile() as copy:
            shutil.copyfileobj(sys.stdin.buffer, copy)
            copy.flush()
            return _ask(url, route, [copy.name], options, accept)
    looks_like_a_file = re.search(r"/|\.[A-Za-z]\w*$", inputs[0]) and not re.search(
        "[=,]", inputs[0]
    )
    is_file = len(inputs) == 1 and (looks_like_a_file or Path(inputs[0][:255]).is_file())
    data = Path(inputs[0]) if is_file else [_row(inputs)]
    model = options["model"] or ""
    if is_saved_model(model):
        return Results([_score_locally(route, data, options, accept)])
    transport = connect(url, predicting=True).transport
    with naming_missing_file(model):
        if is_file:
            return score(transport, route, data, options, accept)
        body = {"features": _row(inputs)}
        reply = transport.send("POST", route, options=options, body=body, accept=accept)
    return Results([reply.content])


def _score_locally(
    route: str, data: Path | list[Any], options: dict[str, Any], accept: str
) -> bytes:
    """The reply that a service would give."""
    from pydantic import ValidationError
    from pydantic_core import to_json

    from separatrix.models.artifact.predictor import Predictor, PredictorOptions
    from separatrix.models.artifact.writing import Wanted, as_csv, as_fields
    from separatrix.models.wording import invalid_options

    given = {name: value for name, value in options.items() if value is not None}
    if "version" in given:
        raise CommandError("--version is for a model in a service; a saved file is one version")
    file, all_warnings = Path(given.pop("model")), given.pop("all_warnings", False)
    try:
        typed = PredictorOptions.model_validate(given, strict=False)
    except ValidationError as error:
        raise invalid_options(error, PredictorOptions.model_fields) from None
    model = Predictor.load(file)
    wanted = Wanted(route == "predict_proba", typed.on_error == "report", all_warnings)
    if wanted.probabilities:
        model.require_probabilities()
    prediction = model.predict(data, **dict(typed))
    if accept == "text/csv":
        return as_csv(prediction, wanted).encode()
    return to_json({"model": file.name, **as_fields(prediction, wanted)}, inf_nan_mode="null")


def _row(inputs: list[str]) -> list[object] | dict[str, object]:
    def typed(text: str) -> object:
        number = parse_number(text)
        is_padded_code = re.match(r"\s*[+-]?0\d", text)
        if is_padded_code or not math.isfinite(number):
            return text or None
        return int(text) if text.strip().lstrip("+-").isdecimal() else number

    if all(re.match(r"[^<>=]+=", text) for text in inputs):
        return {name: typed(text) for name, text in pairs(inputs).items()}
    return [typed(text) for text in (inputs[0].split(",") if len(inputs) == 1 else inputs)]


@contextmanager
def _writing(path: Path | None) -> Iterator[None]:
    if path is None:
        yield
        return
    with path.open("w", encoding="utf-8", newline="") as file, redirect_stdout(file):
        yield
