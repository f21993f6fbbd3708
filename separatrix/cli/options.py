"""The options that several commands share."""

from typing import Annotated

import typer

DEFAULT_URL = "http://127.0.0.1:8000"

Url = Annotated[str, typer.Option(envvar="SEPARATRIX_URL", help="Where the service is.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the service's reply as JSON.")]
VersionOption = Annotated[int | None, typer.Option("--version", help="[default: the live one]")]
Others = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="OPTION=VALUE", help="Any other API option, such as sheet=2."),
]
Threshold = Annotated[float | None, typer.Option(help="The probability from which to say yes.")]
MinRecall = Annotated[float | None, typer.Option(help="Choose the threshold to find this share.")]
MinPrecision = Annotated[float | None, typer.Option(help="Choose it to be right this often.")]
Costs = Annotated[
    str | None, typer.Option(help="Choose it by JSON, such as '{\"false_negative\": 5}'.")
]
Promote = Annotated[bool | None, typer.Option(help="Go live when done.")]
IfBetter = Annotated[bool, typer.Option("--if-better", help="Go live only if clearly better.")]
UnlessWorse = Annotated[bool, typer.Option("--unless-worse", help="Go live unless clearly worse.")]
Expected = Annotated[int | None, typer.Option(help="Change nothing unless this version is live.")]


def promotion(promote: bool | None, if_better: bool, unless_worse: bool) -> bool | str | None:
    """The service's `promote`, from the three flags that set it."""
    if (promote is not None) + if_better + unless_worse > 1:
        raise typer.BadParameter("give one of --promote, --no-promote, --if-better, --unless-worse")
    return "if_better" if if_better else "unless_worse" if unless_worse else promote


def pairs(texts: list[str] | None) -> dict[str, str]:
    for text in texts or []:
        if "=" not in text:
            raise typer.BadParameter(f"expected NAME=VALUE, not {text!r}")
    return dict(text.split("=", 1) for text in texts or [])
