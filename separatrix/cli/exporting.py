"""The commands that take a version elsewhere: as its file, its report, SQL or ONNX."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from separatrix.cli.common import (
    DEFAULT_URL,
    AsJson,
    CommandError,
    OutputFile,
    Url,
    connect,
    is_saved_model,
    naming_missing_file,
)
from separatrix.cli.output import plain, print_json, say

if TYPE_CHECKING:
    from separatrix import Client, Model
    from separatrix.models.fields import Dialect

commands = typer.Typer()

_STANDARD_OUTPUT = Path("-")

Source = Annotated[str, typer.Argument(metavar="MODEL", help="A name, or a saved file.")]
Number = Annotated[int | None, typer.Argument(min=1, help="[default: the live one]")]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="- for standard output. [default: named after the model]"),
]


@commands.command()
def export(
    name: str,
    version: Number = None,
    output: Output = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Save a version as one file."""
    client, version = _in_service(url, name, version)
    _save(client.export(name, version), name, version, output, "zip", as_json)


@commands.command()
def report(
    name: Source,
    version: Number = None,
    output: Output = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Save a version's report as one HTML file."""
    if model := _saved(name, version):
        html = model.to_html(Path(name).name)
    else:
        client, version = _in_service(url, name, version)
        html = client.report(name, version)
    _save(html.encode(), name, version, output, "html", as_json)


@commands.command()
def sql(
    name: Source,
    version: Number = None,
    table: Annotated[str, typer.Option(help="The table of rows to score.")] = "rows",
    dialect: Annotated[str, typer.Option(help="Such as postgres, sqlite or bigquery.")] = "duckdb",
    output: OutputFile = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Print a version as one SELECT statement."""
    engine = cast("Dialect", dialect)  # It is checked where the SQL is written.
    if model := _saved(name, version):
        query = model.to_sql(table, engine)
    else:
        client, version = _in_service(url, name, version)
        query = client.sql(name, version, table=table, dialect=engine)
    if output is None and sys.stdout.isatty():
        query = "\n".join(map(plain, query.split("\n")))
    _save(f"{query}\n".encode(), name, version, output or _STANDARD_OUTPUT, "sql", as_json=False)


@commands.command()
def onnx(
    name: Source,
    version: Number = None,
    output: Output = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Save a version as an ONNX model."""
    if model := _saved(name, version):
        content = model.to_onnx()
    else:
        client, version = _in_service(url, name, version)
        content = client.onnx(name, version)
    _save(content, name, version, output, "onnx", as_json)


def _saved(name: str, version: int | None) -> "Model | None":
    if not is_saved_model(name):
        return None
    if version:
        raise CommandError("a version is for a model in a service; a saved file is one version")
    from separatrix import load

    return load(name)


def _in_service(url: str, name: str, version: int | None) -> tuple["Client", int]:
    client = connect(url)
    with naming_missing_file(name):
        return client, version or client.version(name).version


def _save(
    content: bytes, name: str, version: int | None, output: Path | None, suffix: str, as_json: bool
) -> None:
    """With no `version`, `name` is a saved file."""
    if output == _STANDARD_OUTPUT:
        sys.stdout.buffer.write(content)
        return
    output = output or Path(
        f"{name}-{version}.{suffix}" if version else f"{Path(name).stem}.{suffix}"
    )
    if not version and output.exists() and output.samefile(name):
        raise CommandError(f"{output} is the model itself; give another --output")
    output.write_bytes(content)
    if as_json:
        print_json({"name": name, "version": version, "file": str(output)})
    else:
        say(f"Saved {name}{f' version {version}' if version else ''} as {output}")
