"""What the commands share: their flags, their client and their way of failing."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from inspect import Parameter, Signature
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand

if TYPE_CHECKING:
    from separatrix.client import Client

DEFAULT_URL = "http://127.0.0.1:8000"

Url = Annotated[str, typer.Option(envvar="SEPARATRIX_URL", help="Where the service is.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the service's reply as JSON.")]
VersionOption = Annotated[int | None, typer.Option("--version", help="[default: the live one]")]
OutputFile = Annotated[Path | None, typer.Option("--output", "-o", help="Write to a file.")]
Others = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="OPTION=VALUE", help="An option by its name in the API."),
]
Promote = Annotated[bool | None, typer.Option(help="Go live, or do not, whatever the score.")]
IfBetter = Annotated[bool, typer.Option("--if-better", help="Go live only if clearly better.")]
UnlessWorse = Annotated[bool, typer.Option("--unless-worse", help="Go live unless clearly worse.")]
Expected = Annotated[int | None, typer.Option(help="Change nothing unless this version is live.")]

_TYPES = {"array": list[str], "string": str, "object": str, "boolean": bool, "number": float}
_SPELLINGS = {"day_first": ["--day-first/--month-first"]}


class CommandError(Exception):
    """Ends the command with one line and exit status 1."""


def connect(url: str, *, predicting: bool = False) -> "Client":
    from separatrix import Client, SeparatrixWarning

    warnings.simplefilter("ignore", SeparatrixWarning)  # The commands print them.
    names = ["SEPARATRIX_PREDICT_KEY", "SEPARATRIX_ADMIN_KEY"]
    key = next(filter(None, map(os.environ.get, names if predicting else names[::-1])), None)
    return Client(url, key, timeout=None, retries=2)


def is_saved_model(model: str) -> bool:
    """A model in the service may have a name that ends in .zip, but none has a slash."""
    return "/" in model or (model.lower().endswith(".zip") and Path(model).is_file())


@contextmanager
def naming_missing_file(model: str) -> Iterator[None]:
    """A model that the service cannot find may have been meant as a file."""
    from separatrix.client.errors import NotFoundError, UnreachableError

    try:
        yield
    except (NotFoundError, UnreachableError) as error:
        if model.lower().endswith(".zip"):
            raise CommandError(f"there is no file {model!r}, and {error}") from None
        raise


def with_flags_of(options: str) -> type[TyperCommand]:
    """A command that also has a flag for each field of the model `options`, as `module:Class`.

    Their values are in the context's `obj`. The model is imported only if the command is run.
    """

    class Command(TyperCommand):
        @cached_property
        def flags(self) -> list[Any]:
            from separatrix.models.tables.options import ReadOptions

            taken = {"wait", *(each.name for each in self.params)}
            fields = resolve_name(options).model_json_schema()["properties"]
            reading_last = sorted(fields, key=lambda name: name in ReadOptions.model_fields)
            return _flags({name: fields[name] for name in reading_last if name not in taken})

        def get_params(self, ctx: Any) -> list[Any]:
            return [*self.flags, *super().get_params(ctx)]

        def invoke(self, ctx: Any) -> Any:
            ctx.obj = {flag.name: ctx.params.pop(flag.name) for flag in self.flags}
            ctx.obj = {name: value for name, value in ctx.obj.items() if value not in (None, ())}
            return super().invoke(ctx)

    return Command


def _flags(fields: dict[str, Any]) -> list[Any]:
    """Typer makes flags from a function's signature, so this writes one from a JSON Schema."""

    def function() -> None: ...

    parameters = []
    for name, field in fields.items():
        kinds = {each.get("type", "object") for each in field.get("anyOf", [field])}
        kind = next((_TYPES[each] for each in _TYPES if each in kinds), int)
        choices = [word for each in field.get("anyOf", ()) for word in each.get("enum", ())]
        words = "|".join(choices) if choices and all(map(str.isidentifier, choices)) else None
        words = "A,B,..." if "array" in kinds else words
        flag = typer.Option(
            None, *_SPELLINGS.get(name, ()), help=field["description"], metavar=words
        )
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=flag, annotation=kind))
    vars(function)["__signature__"] = Signature(parameters)
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command()(function)
    return typer.main.get_command(app).params


def promotion(
    promote: bool | None, if_better: bool, unless_worse: bool
) -> bool | Literal["if_better", "unless_worse"] | None:
    """The service's `promote`, from the three flags that set it."""
    if (promote is not None) + if_better + unless_worse > 1:
        raise typer.BadParameter("give one of --promote, --no-promote, --if-better, --unless-worse")
    return "if_better" if if_better else "unless_worse" if unless_worse else promote


def pairs(texts: list[str] | None) -> dict[str, Any]:
    for text in texts or []:
        if "=" not in text:
            raise typer.BadParameter(f"expected NAME=VALUE, not {text!r}")
    return dict(text.split("=", 1) for text in texts or [])
