"""The options that several commands share."""

from typing import Annotated

import typer

DEFAULT_URL = "http://127.0.0.1:8000"

Url = Annotated[str, typer.Option(envvar="SEPARATRIX_URL", help="Where the service is.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the service's reply as JSON.")]
Model = Annotated[str | None, typer.Option("--model", "-m", help="[default: the service's]")]
VersionOption = Annotated[int | None, typer.Option("--version", help="[default: the live one]")]
Others = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="OPTION=VALUE", help="Any other API option, such as sheet=2."),
]


def pairs(texts: list[str] | None) -> dict[str, str]:
    for text in texts or []:
        if "=" not in text:
            raise typer.BadParameter(f"expected NAME=VALUE, not {text!r}")
    return dict(text.split("=", 1) for text in texts or [])
