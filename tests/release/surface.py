"""What a program can see of Separatrix, described alike for the release and for today's code."""

import inspect
import json
import re
import subprocess
from pathlib import Path

import numpy as np

from tests.harness import COMMAND, environment

RELEASE = Path(__file__).parents[1] / "fixtures" / "release-1"
BLOBS = RELEASE.with_name("format-1") / "blobs"

ENUMS = {"code", "status", "type", "algorithm", "datatype", "state", "format"}
HEADERS = ("location", "x-model", "x-model-version", "inference-header-content-length", "allow")
VERDICT = ("error", "code", "details", "errors", "predictions")


def recorded(name):
    return json.loads((RELEASE / f"{name}.json").read_text("utf-8"))


def shape(value, key=None):
    """A JSON value with types in place of its contents, and each kind of list item once."""
    if isinstance(value, dict):
        return {key: shape(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return list({repr(kind): kind for kind in map(shape, value)}.values())
    return f"={value}" if key in ENUMS and isinstance(value, str) else type(value).__name__


def outline(reply):
    media_type = reply.headers["content-type"].partition(";")[0] if reply.content else None
    found = {"status": reply.status_code, "media_type": media_type}
    found["headers"] = {name: "str" for name in HEADERS if name in reply.headers}
    if media_type == "application/json":
        found["body"] = shape(reply.json())
    elif length := reply.headers.get("inference-header-content-length"):
        found["body"] = shape(json.loads(reply.content[: int(length)]))
    elif media_type == "text/csv":
        found["columns"] = reply.text.splitlines()[0].split(",")
    return found


def verdict(reply):
    """The very words of a refusal, or the predictions."""
    body = reply.json()
    return {"status": reply.status_code} | {key: body[key] for key in VERDICT if key in body}


def help_of(*command):
    return subprocess.check_output([*COMMAND, *command, "--help"], env=environment(), text=True)


def command_line(text):
    """The arguments and flags in a command's help."""
    usage = text.partition("\n\n")[0].partition("[OPTIONS]")[2].split()
    arguments = [{"required": not word.startswith("["), "many": "..." in word} for word in usage]
    flags = {}
    options = text.partition("\nOptions:\n")[2].partition("\n\n")[0]
    for entry in re.split(r"^  (?=-)", options, flags=re.MULTILINE)[1:]:
        words = re.split(r"\s{2,}|\n", entry)[0].replace(",", " ").replace(" / ", " ").split()
        flag = {"takes_value": not words[-1].startswith("-"), "required": "required]" in entry}
        if "|" in words[-1]:
            flag["choices"] = re.findall(r"\w+", words[-1])
        if default := re.search(r"default:\s+(\S+)\]", entry):
            flag["default"] = default[1]
        if variable := re.search(r"env\s+var:\s+(\w+)", entry):
            flag["variable"] = variable[1]
        flags |= {word: flag for word in words if word.startswith("-")}
    return {"arguments": arguments, "flags": flags}


def parameters(value):
    """Each parameter's name, whether it can be given by position, and whether it is required."""
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    if is_error or not (inspect.isfunction(value) or inspect.isclass(value)):
        return []
    return [
        [p.name, p.kind is p.POSITIONAL_OR_KEYWORD, p.default is p.empty]
        for p in inspect.signature(value).parameters.values()
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]


def output_of(estimator, name, rows):
    """An attribute, or what a method gives for the rows."""
    value = getattr(estimator, name)
    return np.asarray(value(np.array(rows)) if callable(value) else value)
