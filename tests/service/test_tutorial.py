"""docs/tutorial.md: its commands are run in a terminal, and must print what the page shows."""

import os
import re
import shutil
from pathlib import Path

import pytest

from tests.harness import COMMAND, environment, in_terminal

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"
STEP = re.compile(r"```sh\n(.*?)```\n\n```text\n(.*?)```", re.DOTALL)
DECIMAL = re.compile(r"[+-]?\d+\.(\d+)")


def as_seen(output):
    """Without the styles, and what a progress bar wrote and then wrote over."""
    lines = re.sub(r"\x1b\[\d*m", "", output).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2].rstrip() for line in lines)


def words(text):
    return DECIMAL.sub("#", text).split()


@pytest.mark.exhaustive
@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_tutorial_prints_what_it_shows(server, tmp_path):
    page = PAGE.read_text("utf-8")
    steps = STEP.findall(page)
    assert len(steps) == page.count("```sh") > 0
    path = f"{Path(COMMAND[0]).parent}{os.pathsep}{os.environ['PATH']}"
    variables = environment(url=server.url) | {"PATH": path, "no_proxy": "*"}
    for command, shown in steps:
        script = command.replace("localhost:8000", server.url)
        status, output = in_terminal(["sh", "-ec", script], variables, tmp_path)
        printed = as_seen(output)
        assert (status, words(printed)) == (int("# exits with 1" in command), words(shown)), printed
        for ours, theirs in zip(DECIMAL.finditer(printed), DECIMAL.finditer(shown), strict=True):
            # Another processor may round the last digit the other way.
            last_digit = 10 ** -len(theirs[1])
            assert float(ours[0]) == pytest.approx(float(theirs[0]), abs=1.5 * last_digit), printed
